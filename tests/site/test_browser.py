"""The built site in Chromium, under a sub-path. Every test also fails on an outside request or a console error."""

import re
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlparse

import pytest
from building import ADDRESS, ROOT
from markdown import markdown
from mkdocs.config import load_config
from playwright.sync_api import expect, sync_playwright
from recorded import EXAMPLE, fifty_operators, record

from spec_impl.results import read_records
from spec_impl.site.conformance.files import generated
from spec_impl.site.conformance.matrix import matrix_data
from spec_impl.site.conformance.standings import BROKEN, STATES, Standings, state
from spec_impl.spec.catalog import Catalog
from tools import mkdocs_hook

PREFIX = urlparse(ADDRESS).path
PHONE = {"width": 375, "height": 700}
SEARCH_INDEX = "**/search_index.json"
NOTHING_TO_SEARCH = {"config": {"lang": ["en"], "separator": " ", "pipeline": [], "fields": {}}, "docs": []}
HOSTILE = (
    '</code></pre></section><img src="https://example.com/x" onerror="window.ran = 1"><script>window.ran = 1</script>\n'
    "\n```math\nx\n```\n\n# Title {#id}\n[a](../specs/README.md) *b* `c` &amp; \\$ '"
)

expect.set_options(timeout=30_000)  # a busy machine is slow to build the search index


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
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
    context.route(SEARCH_INDEX, lambda route: route.fulfill(json=NOTHING_TO_SEARCH))
    context.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    context.on("weberror", lambda error: troubles.append(error.error))
    yield context.new_page()
    context.close()
    assert not troubles


@pytest.fixture(scope="module")
def standings():
    return Standings(Catalog.load(), read_records(ROOT / "results"))


@pytest.fixture(scope="module")
def fault(standings):
    """One of torch's, whichever it has at the time, in a dtype that a cell would not show first."""
    records = standings.all_of(standings.current["torch"])
    return next(r for r in records if r.verdict == "fail" and r.dtype == "bfloat16" and r.clause.startswith(r.op))


def copied(page, button):
    button.click()
    expect(button).to_have_attribute("aria-live", "polite")  # set as it says "Copied", which lasts only a moment
    return page.evaluate("navigator.clipboard.readText()")


def serve(page, uri, body):
    page.route(f"**/{uri}", lambda route: route.fulfill(body=body, content_type="text/html; charset=utf-8"))


def cells(page):
    """The matrix's verdicts, as a screen reader says them."""
    expect(page.get_by_role("status")).to_contain_text("clause")
    return page.locator(".matrix [data-open]").evaluate_all("cells => cells.map(cell => cell.ariaLabel)")


def test_every_kind_of_page_loads_cleanly_and_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    for uri in ("", "specs/0005-tensordot/", "conformance/?open=sgn", "conformance/paddle/", "notebooks/catch-a-bug/"):
        assert page.goto(uri).ok
        if "open" in uri:
            assert cells(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], uri


def test_search_finds_a_clause_by_its_id_and_by_plain_words(page):
    page.context.unroute(SEARCH_INDEX)
    page.goto("specs/")
    best = page.locator(".md-search-result__item").first.locator("a[href*='#']").first
    page.get_by_role("textbox", name="Search").click()
    anchors = {"copysign negative zero": r"copysign\.[\w-]*zero", "bf16 isinf": r"isinf\.", "sgn.nan": r"sgn\.nan$"}
    for query, anchor in anchors.items():
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(query)
        page.keyboard.press("End")  # the theme searches when a key comes up
        expect(best).to_have_attribute("href", re.compile(f"#{anchor}"))
    best.click()
    expect(page.locator(".clause:has(:target) h4")).to_contain_text("sgn.nan")


def test_a_clause_has_a_link_to_copy_and_shows_its_source(page, base):
    page.goto("specs/0002-sgn/?h=zero")
    card = page.locator(".clause", has=page.locator("[id='sgn.grad-zero']"))
    link = copied(page, card.locator("[data-copy=link]"))
    assert link == f"{base}specs/0002-sgn/#sgn.grad-zero"
    page.goto(link)
    expect(card).to_be_in_viewport(ratio=1)
    card.get_by_role("button", name="Source").click()
    expect(page.locator("dialog h3")).to_contain_text(["Reference", "Kernel"])
    expect(page.locator("dialog .script").last).to_contain_text("def sgn_grad(")


def test_a_failing_cell_opens_by_keyboard_to_its_counterexample(page, standings, fault):
    page.goto(standings.uri(standings.catalog.clauses[fault.clause]))
    card = page.locator(".clause:has(:target)")
    card.locator("[data-copy=link]").focus()
    page.keyboard.press("Tab")
    expect(cell := card.get_by_role("button", name=re.compile("PyTorch .* fail"))).to_be_focused()
    page.keyboard.press("Enter")
    case = page.locator(f"dialog .case[data-dtype={fault.dtype}][data-mode={fault.run.mode}]")
    if case.get_attribute("open") is None:
        case.locator("summary").press("Enter")
    example = fault.counterexample
    expect(case.locator("dd code")).to_have_text([example.call, example.got["text"], example.expected["text"]])
    assert copied(page, case.locator("[data-copy=script]")) == example.repro
    page.keyboard.press("n")  # the theme's key for the next page
    page.keyboard.press("Escape")
    expect(cell).to_be_focused()


def test_the_matrix_filters_and_keeps_its_view_in_the_address(page, standings, fault):
    page.goto("conformance/")
    assert cells(page) == []
    filters = {"framework": "paddle", "dtype": "float32", "mode": "eager", "verdict": "broken"}
    for name, value in filters.items():
        page.locator(f"select[name={name}]").select_option(value)
    filters["clause"] = "divide"  # too many matches would leave the operators closed
    page.locator("input[name=clause]").fill(filters["clause"])
    expected = []
    for op in (op for op in standings.catalog.operators if filters["clause"] in op):
        for clause in standings.clauses(op):
            row = {
                build.release: state(
                    r for r in standings.of(build, clause, op) if (r.dtype, r.run.mode) == ("float32", "eager")
                )
                for build in standings.releases("paddle")
            }
            if set(row.values()) & set(BROKEN):
                expected += [f"{clause.id} in Paddle {release}: {verdict}" for release, verdict in row.items()]
    assert cells(page) == expected != []
    assert parse_qs(urlparse(page.url).query) == {name: [value] for name, value in filters.items()}
    page.reload()
    assert cells(page) == expected

    page.goto("conformance/?device=cuda&framework=numpy&open=sgn&dtype=<b>")
    assert {label.rpartition(": ")[2] for label in cells(page)} == {"not-run"}
    page.goto(f"conformance/?dtype={fault.dtype}&clause={fault.clause}")
    page.get_by_role("button", name=f"{fault.clause} in PyTorch").click()
    expect(page.locator("dialog .case[open]")).to_have_attribute("data-dtype", fault.dtype)


def test_the_matrix_works_by_keyboard_and_without_colour(page, standings):
    page.goto("conformance/")
    page.locator("[data-operator=sgn] button").press("Enter")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog h2")).to_contain_text(f"{standings.clauses('sgn')[1].id} in NumPy")
    signs, names = zip(
        *(text.split(" ", 1) for text in page.locator(".legend .verdict").all_inner_texts()), strict=True
    )
    assert len(set(signs)) == len(set(names)) == len(STATES)


def test_the_matrix_stays_light_at_fifty_operators(page, tmp_path):
    data = matrix_data(fifty_operators(tmp_path))
    assert len(data) < 200_000
    serve(page, "matrix.json", data)
    page.goto("conformance/")
    expect(page.get_by_role("status")).to_have_text("1,000 clauses of 50 operators")
    assert page.locator(".matrix tr").count() == 51


def test_a_target_s_text_stays_text(page, site, base, standings):
    clause = standings.catalog.clauses["sgn.nan"]
    example = replace(EXAMPLE, got={"text": HOSTILE, "bits": HOSTILE}, repro=HOSTILE, call=HOSTILE, where=HOSTILE)
    build = str(standings.current["torch"])
    records = [
        record(clause, "error", build=build, counterexample=example),
        record(clause, "unsupported", "float32", build, reason=HOSTILE),
    ]
    files = generated(Standings(standings.catalog, records))
    # Through the hook and the site's own Markdown, into the frame of the real page.
    config, uri = load_config(str(ROOT / "mkdocs.yml")), "conformance/torch.md"
    source = mkdocs_hook.on_page_markdown(files[uri], SimpleNamespace(file=SimpleNamespace(src_uri=uri)))
    html = markdown(source, extensions=config.markdown_extensions, extension_configs=config.mdx_configs)
    frame = (site / "conformance/torch/index.html").read_text()
    serve(page, "conformance/torch/", re.sub(r"(?s)<h1.*(?=</article>)", lambda _: html, frame))
    serve(page, "sgn.json", files[f"conformance/details/{build}/sgn.json"])

    page.goto("conformance/torch/")
    report = copied(page, page.locator("[data-copy=report]"))
    assert report.startswith("### sgn breaks sgn.nan in float16\n")
    assert f"\n````python\n{HOSTILE}\n````\n\nThe rule and its basis: {base}{standings.uri(clause)}" in report
    page.get_by_role("button", name="Every dtype").click()
    expect(page.locator("dialog .runs small")).to_have_text([HOSTILE])
    for place in (".fault", "dialog"):
        assert page.locator(f"{place} :is(dd code, .script)").all_text_contents() == [HOSTILE, HOSTILE, "-1.0", HOSTILE]
    assert page.locator(":is(.fault, dialog) :is(img, script, math, em, h1)").count() == 0
    assert page.evaluate("window.ran") is None
