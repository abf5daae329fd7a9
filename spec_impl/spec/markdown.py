"""The parts of a Markdown page that run: front matter, tables and code blocks, as the reader sees them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from spec_impl.errors import UsageError
from spec_impl.files import read_text

SIZE_LIMIT = 1 << 20
LINE_LIMIT = 10_000
ROW_LIMIT = 4000  # characters

# Only table cells need their inline markup parsed, so `_row` does that.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline").use(front_matter_plugin).use(admon_plugin)
_INLINE = MarkdownIt("commonmark", {"maxNesting": 4}).enable("strikethrough")
_PLAIN_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f\u3000", "     ", "\u00ad\u200b\u2060\ufeff")
_TAB = r'===[+!]? "'
_NEEDS = re.compile(r"<!--\s*needs:(.*?)-->", re.IGNORECASE)


@dataclass(frozen=True)
class Place:
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{short_name(self.path)}:{self.line}"


def short_name(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class SpecError(UsageError):
    """A fault in a page."""

    def __init__(self, place: Place, message: str, help: str = "") -> None:
        super().__init__(f"{place}: {message}", help)

    @staticmethod
    def at(place: Place, error: UsageError) -> "SpecError":
        return SpecError(place, str(error), error.help)


@dataclass(frozen=True)
class TableRow:
    place: Place
    cells: list[str]
    links: list[list[str]]  # the addresses that each cell links to
    width: int  # the number of cells as written: Markdown pads a short row and cuts a long one, in silence


@dataclass(frozen=True)
class Table:
    header: TableRow
    rows: list[TableRow]


@dataclass(frozen=True)
class Block:
    place: Place  # of the opening fence
    language: str
    source: str
    needs: tuple[str, ...]


@dataclass(frozen=True)
class Page:
    path: Path
    text: str  # as it was parsed, with every line in its place
    front_matter: str | None
    tables: list[Table]
    blocks: list[Block]
    # The lines in no table, doctest, quoted Markdown or comment. A slip in the markup lands a row or example here.
    loose_lines: list[tuple[Place, str]]


def read_page(path: Path) -> Page:
    return parse_page(path, read_text(path, SIZE_LIMIT))


def parse_page(path: Path, text: str) -> Page:
    text = _with_plain_bars(_with_front_matter_first(text.translate(_PLAIN_SPACES)))
    lines = text.split("\n")
    if len(lines) > LINE_LIMIT + 1:
        raise SpecError(Place(path, LINE_LIMIT + 1), f"the page is longer than the limit of {LINE_LIMIT:,} lines")
    references: dict[str, Any] = {}
    # A content tab's body is indented like an admonition's, so it is parsed as one.
    tokens = _BLOCKS.parse(re.sub(rf"(?m)^([ \t]*)(?={_TAB})", r"\1!!! ", text), references)
    for token in tokens:
        if token.map and token.level >= _BLOCKS.options.maxNesting - 1:  # the parser drops what lies deeper
            raise SpecError(Place(path, token.map[0] + 1), "lists and quotes are nested too deeply here")
    nodes = list(SyntaxTreeNode(tokens).walk(include_self=False))

    def place(node: SyntaxTreeNode) -> Place:
        return Place(path, node.map[0] + 1 if node.map else 1)

    @cache  # most cells repeat
    def inline(cell: str) -> list[Token]:
        return _INLINE.parseInline(cell, references)[0].children or []

    def table(node: SyntaxTreeNode) -> Table:
        header, *rows = (_row(row, place(row), lines, inline) for section in node.children for row in section.children)
        return Table(header, rows)

    settled = {number for node in nodes if node.map and _is_settled(node) for number in range(*node.map)}
    return Page(
        path,
        text,
        front_matter=next((node.content for node in nodes if node.type == "front_matter"), None),
        tables=[table(node) for node in nodes if node.type == "table"],
        blocks=[_block(node, place(node)) for node in nodes if node.type == "fence"],
        loose_lines=[
            (Place(path, number + 1), line) for number, line in enumerate(lines) if line and number not in settled
        ],
    )


def _with_front_matter_first(text: str) -> str:
    """The parser finds front matter only on the first line. Blank lines before it move inside, and no other moves."""
    return re.sub(r"\A((?:[ \t]*\n)+)---[ \t]*\n(?=.*[:：])", lambda top: "---\n" + "\n" * top[1].count("\n"), text)


def _with_plain_bars(text: str) -> str:
    """A table's rows, with the full-width signs that a Chinese keyboard types in place of `|`, and `:` in `|:--|`."""

    def plain(found: re.Match[str]) -> str:
        row = found["row"]
        return re.sub(r"：(?=-)|(?<=-)：", ":", row.replace("｜", "|")) if row else found[0]

    # A fenced block is matched first so that it is left alone.
    return re.sub(r"(?m)^ *```(?s:.*?)^ *```|(?P<row>^[ \t>]*[|｜].*)", plain, text)


def _is_settled(node: SyntaxTreeNode) -> bool:
    """Whether this is read as a table or a doctest, or is plainly not meant to be."""
    if node.type == "fence":
        return _language(node) in ("pycon", "markdown", "md")
    if node.type == "html_block":
        return node.content.lstrip().rfind("<!--") == 0 and "-->" in node.content
    return node.type == "table"


def _language(fence: SyntaxTreeNode) -> str:
    word = re.search(r"[\w+-]+", fence.info)
    return word[0].lower() if word else ""


def _block(node: SyntaxTreeNode, place: Place) -> Block:
    before = node.previous_sibling
    marker = _NEEDS.match(before.content.lstrip()) if before and before.type == "html_block" else None
    needs = tuple(marker[1].replace(",", " ").split()) if marker else ()
    return Block(place, _language(node), re.sub(f"!!! (?={_TAB})", "", node.content), needs)


def _row(node: SyntaxTreeNode, place: Place, lines: list[str], inline: Callable[[str], list[Token]]) -> TableRow:
    written = lines[place.line - 1].lstrip(" \t>").rstrip()
    if len(written) > ROW_LIMIT:
        raise SpecError(place, f"the row is longer than the limit of {ROW_LIMIT} characters")
    tokens = [inline(cell.children[0].content) for cell in node.children]
    cells = [" ".join("".join(map(_visible, cell)).split()) for cell in tokens]
    links = [[str(token.attrs["href"]) for token in cell if token.type == "link_open"] for cell in tokens]
    return TableRow(place, cells, links, width=len(re.findall(r"(?<=[^\\])\|(?=.)", written)) + 1)


def _visible(token: Token) -> str:
    """A token's text. Markup that could hide or cancel text stays in, so that the cell does not parse."""
    if token.type == "code_inline":
        return f"`{token.content}`"
    if token.type == "html_inline" and token.content.startswith("<!--"):
        return ""
    return token.markup if token.type in ("s_open", "s_close") else token.content
