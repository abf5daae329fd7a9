"""The built site, and Chromium on it under a sub-path. A browser test also fails on an outside request or an error."""

import fcntl
import os
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest
from building import ADDRESS, ROOT, build
from playwright.sync_api import expect, sync_playwright

from spec_impl.site.conformance.standings import Standings
from spec_impl.spec.catalog import Catalog

PREFIX = urlparse(ADDRESS).path
NOTHING_TO_SEARCH = {"config": {"lang": ["en"], "separator": " ", "pipeline": [], "fields": {}}, "docs": []}

expect.set_options(timeout=30_000)  # a busy machine is slow to build the search index


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Built once, by whichever of pytest-xdist's workers asks first."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (shared / "site.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (errors := shared / "site.errors").exists():
            done = build(ROOT, shared / "site")
            errors.write_text(f"status {done.returncode}\n{done.stderr}" if done.returncode else "")
    assert not (text := errors.read_text()), text
    return shared / "site"


@pytest.fixture(scope="session")
def base(site):
    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            self.directory = str(site if path.startswith(f"{PREFIX}/") else site / "nowhere")
            return super().translate_path(path.removeprefix(PREFIX))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        server.shutdown()


@pytest.fixture(scope="module")  # Playwright holds the event loop, which a notebook needs
def browser(tool):
    path = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, base):
    context = browser.new_context(base_url=base, permissions=["clipboard-read", "clipboard-write"])
    troubles = []
    context.route(
        re.compile(f"^(?!{re.escape(base)})"), lambda route: (troubles.append(route.request.url), route.abort())
    )
    # Every page builds the search index as it loads, which takes seconds. Only the test of the search needs it.
    context.route("**/search_index.json", lambda route: route.fulfill(json=NOTHING_TO_SEARCH))
    context.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    context.on("weberror", lambda error: troubles.append(error.error))
    yield context.new_page()
    context.close()
    assert not troubles


@pytest.fixture(scope="session")
def standings():
    return Standings.read(Catalog.load(), ROOT / "results")


@pytest.fixture(scope="session")
def fault(standings):
    """One of torch's, whichever it has at the time, in a dtype that a cell would not show first."""
    records = standings.all_of(standings.current["torch"])
    return next(r for r in records if r.verdict == "fail" and r.dtype == "bfloat16" and r.clause.startswith(r.op))
