"""The built site in Chromium."""

import json
import re
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace
from urllib.parse import parse_qs, urlparse

import pytest
from building import REPOSITORY, ROOT
from markdown import markdown
from mkdocs.config import load_config
from playwright.sync_api import expect
from recorded import EXAMPLE, record

from spec_impl.results import BROKEN, grouped
from spec_impl.site.conformance.details import details
from spec_impl.site.conformance.differences import between_modes, between_releases
from spec_impl.site.conformance.faults import causes, clearest
from spec_impl.site.conformance.framework import framework_page
from spec_impl.site.conformance.markup import address
from spec_impl.site.conformance.matrix import matrix_data
from spec_impl.site.conformance.plots import plots
from spec_impl.site.conformance.standings import STATES, Standings, state
from tools import mkdocs_hook

PHONE = {"width": 375, "height": 700}
HOSTILE = (
    '</code></pre></section><img src="https://example.com/x" onerror="window.ran = 1"><script>window.ran = 1</script>\n'
    "\n```math\nx\n```\n\n# Title {#id}\n[a](../specs/README.md) *b* `c` &amp; \\$ '"
)


def copied(page, button):
    button.click()
    expect(button).to_have_attribute("aria-live", "polite")  # set as it says "Copied", which lasts only a moment
    return page.evaluate("navigator.clipboard.readText()")


def serve(page, uri, body):
    page.route(f"**/{uri}", lambda route: route.fulfill(body=body, content_type="text/html; charset=utf-8"))


def cells(page):
    """The matrix's verdicts, as a screen reader says them."""
    expect(page.get_by_role("status")).to_contain_text("clause")
    return page.locator(".matrix [data-result]").evaluate_all("cells => cells.map(cell => cell.ariaLabel)")


def test_every_kind_of_page_loads_cleanly_and_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    uris = [
        "",
        "specs/0005-tensordot/",
        "notebooks/catch-a-bug/",
        "operators/",
        "operators/exp/",
        "operators/layer_norm/",
    ]
    for uri in [*uris, *(f"conformance/{name}" for name in ("?open=sgn", "paddle/", "accuracy/", "comparisons/"))]:
        assert page.goto(uri).ok
        if "open" in uri:
            assert cells(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], uri


def search(page, query):
    page.get_by_role("textbox", name="Search").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(query)
    page.keyboard.press("End")  # the theme searches when a key comes up


def test_search_finds_a_clause_by_its_id_and_by_plain_words(page):
    page.context.unroute("**/search_index.json")
    page.goto("specs/")
    best = page.locator(".md-search-result__item").first.locator("a[href*='#']").first
    anchors = {
        "copysign negative zero": r"copysign\.[\w-]*zero",
        "bf16 isinf nan": r"isinf\.",
        "梯度": r"\w+\.grad",
        "整除 溢出": r"floor_divide\.integer-overflow",
        "容差": "(tolerances|change-one-line)",
        "sgn.negative": r"sgn\.negative",
        "sgn.nan": r"sgn\.nan$",
    }
    for query, anchor in anchors.items():
        search(page, query)
        expect(best).to_have_attribute("href", re.compile(f"#{anchor}"))
    best.click()
    expect(page.locator(".clause:has(:target) h4")).to_contain_text("sgn.nan")


def test_search_finds_an_operator_first_by_any_of_its_names(page, base):
    page.goto("?q=torch.clamp")
    hits = page.locator(".operator-hits a")
    expect(hits).to_have_attribute("href", f"{base}operators/clip/")
    expect(hits).to_be_visible()
    operators = {
        "paddle.floor_divide": "floor_divide/",
        "floor_mod": "remainder/",
        "np.clip": "clip/",
        "is_nan": "isnan/",
        "torch.sign": "sgn/",
        "ne": "not_equal/",
        "float32 floor_divide(1, 0.1)": "floor_divide/",
        "torch.nn.LayerNorm": "layer_norm/",
        "Tensor.add_": "add/",
        "tf.math.reduce_euclidean_norm": "vector_norm/",
        "%": "remainder/",
        "反正切": "atan/",
        "jax.lax.max": "maximum/",
        "jnp.max": "max/",
        "jax.lax.rem": "fmod/",
        "lax.div": "divide/ trunc_divide/",
        "aten.add.Tensor": "add/",
        "aten::clamp": "clip/",
        "torch.ops.aten.max.other": "maximum/",
        "aten.div.Tensor_mode": "trunc_divide/ floor_divide/",
        "aten::gather": "take_along_axis/",
        "tf.gather": "take/",
        "aten.native_layer_norm_backward.default": "layer_norm/#gradient",
        "aten._softmax_backward_data": "softmax/#gradient",
        "np.fabs": "abs/",
        "softmax函数": "softmax/",
        "符号函数": "sgn/",
        "gelu梯度": "gelu/#gradient",
        "softmax atol": "softmax/#tolerances",
        "sgn.nan": "",
        "aten.": "",
        "softm": "softmax/",
    }
    shown = """async (input, queries) => {
        const found = {};
        for (const query of queries) {
            input.value = query;
            input.dispatchEvent(new Event("input"));
            await new Promise((resolve) => setTimeout(resolve));
            const links = [...document.querySelectorAll(".operator-hits a")];
            found[query] = links.map((link) => link.href.split("/operators/")[1]).join(" ");
        }
        return found;
    }"""
    assert page.get_by_role("textbox", name="Search").evaluate(shown, list(operators)) == operators
    search(page, "softm")
    page.keyboard.press("Enter")
    expect(page.locator(".md-content h1")).to_contain_text("softmax")


def test_an_operator_s_page_leads_to_its_terms_its_faults_and_its_reasons(page, standings):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto("operators/floor_divide/")
    expect(page.locator(".callers")).to_be_in_viewport(ratio=1)
    expect(page.locator(".callers")).to_contain_text("tf.math.floordiv(x, y)")
    page.locator(".rules").get_by_role("link", name="small_quotient").first.click()
    expect(page.locator("dt:target + dd")).to_contain_text("the dtype can hold")
    clause = page.locator(".rules th", has=page.get_by_role("link", name="integer-overflow"))
    clause.get_by_role("button", name="Paddle").click()
    expect(page.locator("dialog .case[open]")).to_contain_text("crash")
    page.get_by_role("button", name="Close").click()
    clause.get_by_role("link").click()
    expect(page.locator(".clause:has(:target) h4")).to_contain_text("floor_divide.integer-overflow")


def test_an_operator_s_page_has_its_errors_in_each_dtype(page, standings):
    page.goto("conformance/accuracy/")
    page.locator(".figures:visible").get_by_role("link", name="exp", exact=True).click()
    for dtype, error in standings.measured(standings.current["torch"], "exp").items():
        page.locator(".tabbed-labels").get_by_text(dtype, exact=True).click()
        row = page.locator(".errors:visible tr", has_text="PyTorch")
        expect(row).to_contain_text(f"{error.figure} {'all inputs' if error.exhaustive else 'sampled'}{error.call}")
        expect(row.locator("svg")).to_have_count(1 if error.curve else 0)


def test_a_block_copies_its_commands_without_prompts_or_output(page):
    for uri, prompt in [("checking/", "$ "), ("specs/0022-activations/", ">>> ")]:
        page.goto(uri)
        block = page.locator(".highlight:has(.gp):has(.go)").first
        lines = block.locator("code").text_content().splitlines()
        block.locator("[data-clipboard-target]").click()
        expect(page.locator(".md-dialog--active")).to_be_visible()
        typed = [line.removeprefix(prompt) for line in lines if line.startswith(prompt)]
        assert page.evaluate("navigator.clipboard.readText()").splitlines() == typed


def test_the_install_block_clones_the_repository(page):
    page.goto("")
    page.locator("#install ~ .highlight [data-clipboard-target]").first.click()
    expect(page.locator(".md-dialog--active")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith(f"git clone {REPOSITORY} opspec\ncd opspec\n")


@pytest.mark.parametrize("name", ["catch-a-bug", "exact-answers"])
def test_a_tutorial_s_buttons_copy_their_own_blocks(page, name):
    page.goto(f"notebooks/{name}/")
    buttons = page.locator("[data-clipboard-target]")
    buttons.first.click()
    expect(page.locator(".md-dialog--active")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("pre > code").first.inner_text().rstrip()
    is_own = "(button) => document.querySelector(button.dataset.clipboardTarget).parentNode === button.closest('pre')"
    assert buttons.evaluate_all(f"buttons => buttons.map({is_own})") == [True] * page.locator("pre > code").count()


def test_no_table_overprints_the_contents(page):
    page.set_viewport_size({"width": 1220, "height": 720})  # where both sidebars first show
    for uri in ("operators/layer_norm/", "operators/astype/"):
        assert page.goto(uri).ok
        assert page.locator("article").first.evaluate("article => article.scrollWidth <= article.clientWidth"), uri


def test_labels_do_not_overprint_values_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("specs/0010-extremes/#clip.grad")
    value = page.locator(".clause:has(:target) [data-label='Gradient for high'] span").first
    assert value.evaluate("""span => {
        const label = getComputedStyle(span.parentNode, "::before");
        const [value, cell] = [span, span.parentNode].map((node) => node.getBoundingClientRect().left);
        return label.position === "static" && value - cell >= parseFloat(label.width);
    }""")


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
    case = page.locator(f"dialog .case[data-address='{address(fault)}']")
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
    filters = {"framework": "paddle", "dtype": "float32", "verdict": "broken"}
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
                expected += [f"{clause.id} in Paddle {release}, eager: {verdict}" for release, verdict in row.items()]
    assert cells(page) == expected != []
    assert parse_qs(urlparse(page.url).query) == {name: [value] for name, value in filters.items()}
    page.reload()
    assert cells(page) == expected


def test_a_framework_s_page_opens_with_its_everyday_faults_and_filters_the_rest(page, standings):
    def anchors():
        return page.locator(".fault:visible").evaluate_all("faults => faults.map(fault => fault.id)")

    groups = causes(standings, standings.current["torch"])
    page.goto("conformance/torch/")
    expect(page.locator("article h2").first).to_contain_text("Everyday")
    assert len(anchors()) == len(groups)
    page.locator("select[name=reach]").select_option("edge")
    page.locator("select[name=dtype]").select_option("uint8")
    expected = [
        clearest(group[0]).clause
        for group in groups
        if clearest(group[0]).reach == "edge" and any(record.dtype == "uint8" for fault in group for record in fault)
    ]
    assert [anchor.split("-", 1)[1] if "-conventions." in anchor else anchor for anchor in anchors()] == expected != []
    expect(page.locator("article h2:visible")).to_contain_text(["Edge"])
    shown = anchors()
    page.reload()
    expect(page.locator(".fault-filters output")).to_contain_text(f"{len(shown)} fault")
    assert anchors() == shown


def test_the_matrix_says_what_was_never_run(page):
    page.goto("conformance/?device=cuda&framework=numpy&open=sgn&dtype=<b>")
    expect(page.get_by_role("status")).to_have_text("Nothing that passes these filters has been run.")
    assert set(page.locator(".matrix .verdict").all_inner_texts()) == {"? not run"}
    page.locator("select[name=verdict]").select_option("fail")
    expect(page.get_by_role("status")).to_have_text("Nothing that passes these filters has been run.")


def test_an_operator_s_row_speaks_for_all_its_clauses_under_any_verdict(page):
    page.goto("conformance/?operator=sgn")
    every = len(cells(page))
    totals = page.locator("[data-operator] td").all_inner_texts()
    page.locator("select[name=verdict]").select_option("fail")
    assert 0 < len(cells(page)) < every
    assert page.locator("[data-operator] td").all_inner_texts() == totals


def test_modes_stand_side_by_side_in_the_dtypes_that_both_ran(page, standings):
    nan = standings.catalog.clauses["sgn.nan"]
    records = [record(nan, "fail"), record(nan, "pass", "float32"), record(nan, "pass", "float32", mode="compiled")]
    serve(page, "matrix.json", matrix_data(Standings(standings.catalog, records)))
    page.goto("conformance/?clause=sgn.nan&mode=both")
    assert cells(page)[:2] == [f"sgn.nan in Paddle 3.0.0, {mode}: pass" for mode in ("eager", "compiled")]
    expect(page.get_by_role("status")).to_contain_text("both modes ran: float32")


def test_a_cell_opens_on_its_own_dtype(page, standings):
    nan, build = standings.catalog.clauses["sgn.nan"], standings.current["torch"]
    verdicts = {"float16": "fail", "float32": "fail", "float64": "pass"}
    made_up = Standings(standings.catalog, [record(nan, verdicts[dtype], dtype, str(build)) for dtype in verdicts])
    serve(page, "matrix.json", matrix_data(made_up))
    serve(page, "sgn.json", json.dumps({nan.id: details(made_up, build, nan, "sgn")}))
    for dtype, opened in [("float16", ["float16"]), ("float64", [])]:
        page.goto(f"conformance/?dtype={dtype}&clause=sgn.nan")
        page.get_by_role("button", name="sgn.nan in PyTorch").click()
        expect(page.locator("dialog .case")).to_have_count(2)
        assert page.locator("dialog .case[open] summary b").all_inner_texts() == opened
    expect(page.locator("dialog h2 + .runs")).to_contain_text("pass float64")


def test_a_result_has_an_address_and_a_late_answer_is_dropped(page, base, fault):
    held = []
    page.route("**/details/*/isnan.json", lambda route: held.append(route))
    page.goto(f"conformance/#result/{fault.run.build}/isnan/isnan.nan")
    expect(page.locator("dialog")).to_contain_text("Loading")
    page.goto(link := f"{base}conformance/#result/{address(fault)}")
    expect(case := page.locator("dialog .case[open]")).to_have_attribute("data-address", address(fault))
    with page.expect_event("requestfinished"):
        held[0].continue_()
    assert copied(page, case.locator("[data-copy=result]")) == link
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{base}conformance/")


@pytest.mark.parametrize("kind", ["modes", "releases"])
def test_a_comparison_opens_to_a_bug_report(page, standings, kind):
    modes = (pair for build in standings.current.values() for pair in between_modes(standings, build))
    releases = (pair for pairs in between_releases(standings, "paddle").values() for pair in pairs)
    page.goto("conformance/comparisons/")
    shown = set(page.locator("[data-result]").evaluate_all("cells => cells.map(cell => cell.dataset.result)"))
    pair = next(pair for pair in (modes if kind == "modes" else releases) if set(map(address, pair)) <= shown)
    (broken,) = (item for item in pair if item.verdict in BROKEN)
    page.locator(f"[data-result='{address(broken)}']").first.click()
    report = copied(page, page.locator("dialog .case[open] [data-copy=report]"))
    assert report.startswith(f"### {broken.op} breaks {broken.clause} in {broken.dtype}\n")
    assert f"{broken.run.build.release} (CPU, {broken.run.mode}" in report
    assert broken.processor in report
    assert broken.counterexample.repro in report


def test_the_matrix_works_by_keyboard_and_without_colour(page, standings):
    page.goto("conformance/")
    page.locator("[data-operator=sgn] button").press("Enter")
    # Up and down again through the operator's own row, which must keep the column.
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "ArrowUp", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog h2")).to_contain_text(f"{standings.clauses('sgn')[1].id} in NumPy")
    signs, names = zip(
        *(text.split(" ", 1) for text in page.locator(".legend .verdict").all_inner_texts()), strict=True
    )
    assert len(set(signs)) == len(set(names)) == len(STATES)


def test_enter_on_an_operator_s_cell_opens_its_row_once(page):
    page.goto("conformance/")
    row = page.locator("[data-operator=sgn]")
    row.locator("button").press("ArrowRight")
    for is_open in ("true", "false"):
        page.keyboard.press("Enter")
        expect(row.locator("button")).to_have_attribute("aria-expanded", is_open)
        expect(row.locator(".cell").first).to_be_focused()


@pytest.mark.parametrize("mode", ["eager", "both"])
def test_the_matrix_clips_nothing(page, mode):
    page.goto(f"conformance/?mode={mode}")
    cells(page)
    for width in (1220, 800):
        page.set_viewport_size({"width": width, "height": 720})
        clipped = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).map(cell => cell.innerText)"
        assert page.locator(".matrix .cell").evaluate_all(clipped) == []


def test_the_matrix_keeps_the_reader_s_place(page):
    page.goto("conformance/")
    page.locator("[data-operator=softmax] button").click()
    link = page.locator(".matrix [scope=row] a").first
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    assert place > 1000
    page.reload()
    page.wait_for_function(f"Math.abs(scrollY - {place}) < 2")
    link.click()
    page.wait_for_url("**/specs/**")
    page.go_back()
    page.wait_for_function(f"Math.abs(scrollY - {place}) < 2")


def test_the_matrix_stays_light(page, site, standings):
    assert (site / "conformance/matrix.json").stat().st_size < 4_000 * len(standings.catalog.operators)
    page.goto("conformance/")
    assert cells(page) == []
    assert page.locator(".matrix tr").count() == 1 + len(standings.catalog.operators)


def test_a_target_s_text_stays_text(page, site, base, standings):
    clause = standings.catalog.clauses["sgn.nan"]
    example = replace(EXAMPLE, got={"text": HOSTILE, "bits": HOSTILE}, repro=HOSTILE, call=HOSTILE, where=HOSTILE)
    build = str(standings.current["torch"])
    records = [
        record(clause, "error", build=build, counterexample=example),
        record(clause, "unsupported", "float32", build, reason=HOSTILE),
    ]
    made_up = Standings(standings.catalog, records)
    # Through the hook and the site's own Markdown, into the frame of the real page.
    config, uri = load_config(str(ROOT / "mkdocs.yml")), "conformance/torch.md"
    source = mkdocs_hook.on_page_markdown(
        framework_page(made_up, "torch"), SimpleNamespace(file=SimpleNamespace(src_uri=uri))
    )
    html = markdown(source, extensions=config.markdown_extensions, extension_configs=config.mdx_configs)
    frame = (site / "conformance/torch/index.html").read_text()
    serve(page, "conformance/torch/", re.sub(r"(?s)<h1.*(?=</article>)", lambda _: html, frame))
    serve(page, "sgn.json", json.dumps({clause.id: details(made_up, made_up.builds[0], clause, "sgn")}))

    short = HOSTILE[:120] + "…"
    page.goto("conformance/torch/")
    page.get_by_role("button", name="Repro").click()
    report = copied(page, page.locator("[data-copy=report]"))
    assert report.startswith("### sgn breaks sgn.nan in float16\n")
    assert f"\n````python\n{HOSTILE}\n````\n\nThe rule and its basis: {base}{standings.uri(clause)}" in report
    expect(page.locator("dialog .runs small")).to_have_text([HOSTILE])
    assert page.locator("dialog :is(dd code, .script)").all_text_contents() == [HOSTILE, HOSTILE, "-1.0", HOSTILE]
    assert page.locator(".fault p :is(code, small)").all_text_contents() == [short, HOSTILE, short, "-1.0"]
    assert page.locator(":is(.fault, dialog) :is(img, script, math, em, h1)").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("size", [PHONE, {"width": 1400, "height": 800}])
def test_the_accuracy_table_keeps_its_headings_in_sight(page, size):
    page.set_viewport_size(size)
    page.goto("conformance/accuracy/")
    page.locator(".figures:visible tbody tr").nth(25).scroll_into_view_if_needed()
    expect(page.locator(".figures:visible thead th").first).to_be_in_viewport()
    expect(page.locator(".figures:visible tbody tr").first).not_to_be_in_viewport()


def test_no_labels_of_a_plot_overlap(page, standings):
    builds = standings.current.values()
    errors = (
        item
        for build in builds
        for op in standings.catalog.operators
        for item in standings.measured(build, op).values()
    )
    pictures = [
        next(iter(plots(own).values()), "") for own in grouped(errors, lambda item: (item.op, item.dtype)).values()
    ]
    page.goto("operators/exp/")
    page.locator("main article").first.evaluate("(article, html) => { article.innerHTML = html }", "".join(pictures))
    boxes = "all => all.map(plot => [...plot.querySelectorAll('text')].map(text => text.getBoundingClientRect()))"
    pairs = [pair for labels in page.locator("svg.plot").evaluate_all(boxes) for pair in combinations(labels, 2)]
    assert len(pairs) > 1000
    for a, b in pairs:
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
