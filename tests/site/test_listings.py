import html

import pytest
import typer

import spec_impl
from spec_impl.cli.commands import app
from spec_impl.site import listings
from spec_impl.site.formulas import with_mathml
from spec_impl.spec.catalog import Catalog


def test_every_option_is_under_its_command():
    group = typer.main.get_command(app)
    sections = html.unescape(listings.commands(group)).split("\n## opspec ")[1:]
    for (name, command), section in zip(group.commands.items(), sections, strict=True):
        assert section.startswith(name)
        options = [item for item in command.params if item.param_type_name == "option" and not item.hidden]
        assert all(option.opts[0] in section for option in options)


def test_help_is_not_taken_for_markup():
    text = listings.commands(typer.main.get_command(app))
    assert "<code>--mode eager&#124;compiled</code>" in text
    assert "2&#42;&#42;31-1" in text


def test_an_operator_has_its_signature_docstring_and_rfc():
    text = listings.operators([spec_impl.tensordot], Catalog.load())
    assert "spec_impl.tensordot(x, y, axes=2)\n" in text
    assert spec_impl.tensordot.__doc__.splitlines()[0] in text
    assert "[RFC 5](../specs/0005-tensordot.md)" in text


def test_a_page_that_lost_its_mark_is_an_error():
    with pytest.raises(ValueError, match="no place for the commands"):
        listings.filled("# Commands\n", "the commands", "")


def test_an_example_is_linked_only_from_prose():
    linked = listings.with_example_links("`examples/a.py`\n```text\n`examples/b.py`\n```\n", "guides/one.md")
    assert linked == "[`examples/a.py`](../examples.md#a.py)\n```text\n`examples/b.py`\n```\n"


def test_a_math_fence_becomes_mathml_unless_it_is_quoted():
    fence = "```math\nx^2\n```"
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in with_mathml(fence)
    assert with_mathml(quoted := f"````markdown\n{fence}\n````") == quoted
