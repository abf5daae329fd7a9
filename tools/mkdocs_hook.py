"""Publishes specs/ beside docs/. All that knows MkDocs is here, and the rendering is in `spec_impl.site`."""

import gc
import os
from pathlib import Path

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import spec_impl
from spec_impl.cli.commands import app
from spec_impl.errors import UsageError
from spec_impl.site import downloads, formulas, links, listings, notebooks, rfcs, search
from spec_impl.site.conformance import accuracy, comparisons
from spec_impl.site.conformance.standings import Standings
from spec_impl.site.files import framework_menu, generated, operator_menu
from spec_impl.site.operators import index
from spec_impl.spec.addresses import repository
from spec_impl.spec.catalog import SPECS, Catalog, site_address
from spec_impl.symbolic.prover import prove
from spec_impl.targets import Adapter
from spec_impl.testing import assert_accurate, check, clause_tests, compare

_RESULTS = SPECS.parent / "results"

_catalog = Catalog([])
_standings = Standings(_catalog)


def on_config(config: MkDocsConfig) -> None:
    global _catalog, _standings
    gc.set_threshold(200_000)  # the records are many, and each search for cycles would go through them all
    previewed = [Path(name) for name in os.environ.get("OPSPEC_RFCS", "").split(os.pathsep) if name]
    try:
        _catalog = Catalog.load(previewed)
        _standings = Standings.read(_catalog, _RESULTS)
    except UsageError as error:
        raise PluginError(str(error)) from None
    if previewed:
        config.strict = False  # an outside RFC may link to files that the site does not have
        config.watch += map(str, _catalog.added_files)
    menus = {title: items for entry in config.nav or () if isinstance(entry, dict) for title, items in entry.items()}
    menus["Look up an operator"] += operator_menu(_catalog)
    menus["RFCs"] += [{f"{rfc.number}. {rfc.title}": _uri(rfc.page.path)} for rfc in _catalog.rfcs]
    menus["Conformance"][-1:-1] = framework_menu(_standings)


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in [SPECS / "README.md", *(rfc.page.path for rfc in _catalog.rfcs)]:
        files.append(File.generated(config, _uri(path), abs_src_path=str(path)))
    for uri, content in generated(_standings).items():
        files.append(File.generated(config, uri, content=content))
    for rfc in _catalog.rfcs:
        notebook = downloads.notebook(rfc, site_address())
        files.append(File.generated(config, _uri(rfc.page.path.with_suffix(".ipynb")), content=notebook))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    uri = page.file.src_uri
    if rfc := next((rfc for rfc in _catalog.rfcs if _uri(rfc.page.path) == uri), None):
        del page.meta["status"]  # the theme would show it as an icon in the menu
        markdown = rfcs.rfc_page(rfc, _standings)
    elif uri == "specs/README.md":
        markdown = rfcs.with_index(markdown, _catalog)
    elif uri == "index.md":
        markdown = links.with_clone(markdown, repository())
    elif uri == "operators/index.md":
        markdown = listings.filled(markdown, "the operators", index.listing(_catalog))
    elif uri == "conformance/accuracy.md":
        markdown = listings.filled(markdown, "the errors", accuracy.overview(_standings))
    elif uri == "conformance/comparisons.md":
        markdown = listings.filled(markdown, "the modes", comparisons.modes(_standings))
        markdown = listings.filled(markdown, "the releases", comparisons.releases(_standings))
    elif uri == "commands.md":
        markdown = listings.filled(markdown, "the commands", listings.commands(typer.main.get_command(app)))
    elif uri == "python.md":
        operators = [getattr(spec_impl, name) for name in dir(spec_impl) if not name.startswith("_")]
        markdown = listings.filled(markdown, "the operators", listings.operators(operators, _catalog))
        markdown = listings.filled(
            markdown, "the other functions", listings.functions([assert_accurate, compare, check, clause_tests, prove])
        )
        markdown = listings.filled(markdown, "the adapter's methods", listings.base_class(Adapter))
    elif uri == "examples.md":
        markdown = listings.filled(markdown, "the examples", listings.examples(SPECS.parent / "examples"))
    return formulas.with_mathml(links.for_site(listings.with_example_links(markdown, uri), uri))


def on_page_content(html: str, page: Page, **_: object) -> str:
    return notebooks.plain(html) if page.file.src_uri.endswith(".py") else html


def on_post_build(config: MkDocsConfig) -> None:
    path = Path(config.site_dir, "search", "search_index.json")
    path.write_text(search.with_clause_words(path.read_text("utf-8"), _catalog), "utf-8")


def _uri(path: Path) -> str:
    return f"specs/{path.name}"
