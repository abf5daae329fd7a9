"""An RFC as a Jupyter notebook: its prose in Markdown cells, and its examples in code cells."""

import base64
import doctest
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

from nbformat import NotebookNode, v4, writes

from spec_impl.authoring.doctests import doctest_blocks
from spec_impl.site.formulas import FENCE
from spec_impl.site.links import for_site
from spec_impl.spec.model import Rfc

_DEFINITION = re.compile(r"(?m)^\[([^\]\n]+)\]: +(\S+)$")
_PICTURE = re.compile(r"(!\[[^\]]*\])\(([^)\s]+\.svg)\)")
_LINK = re.compile(r"`[^`\n]*`|\[(?P<text>[^\[\]]+)\]\((?P<target>[^)\s]+)\)")
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def notebook(rfc: Rfc, address: str = "") -> str:
    """The notebook's JSON. `address` is the site's, without which links to the project's own pages become text."""
    path, text = rfc.page.path, rfc.page.text
    lines, definitions = text.split("\n"), dict(_DEFINITION.findall(text))
    start = [line.rstrip() for line in lines].index("---", 1) + 1  # after the front matter
    cells = []
    for block in doctest_blocks(rfc.page):
        fence = block.place.line - 1
        cells.append(_prose(lines[start:fence], definitions, path, address))
        cells += [v4.new_code_cell(source.strip()) for source in _sources(block.source)]
        start = fence + block.source.count("\n") + 2
    cells.append(_prose(lines[start:], definitions, path, address))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # in place of a random one, so that each build writes the same file
    return str(writes(v4.new_notebook(cells=[cell for cell in cells if cell.source], metadata={"kernelspec": _KERNEL})))


def _sources(block: str) -> Iterator[str]:
    """A cell shows only its last value, so one ends at each example that has output."""
    source = ""
    for example in doctest.DocTestParser().get_examples(block):
        if example.exc_msg:  # caught, or it would stop "Run all"
            source += (
                f"try:\n{textwrap.indent(example.source, '    ')}except Exception as error:\n    print(repr(error))"
            )
        else:
            is_compound = example.source.count("\n") > 1
            source = f"{source.rstrip()}\n\n{example.source}\n" if is_compound else source + example.source
        if example.want:
            yield source
            source = ""
    yield source


def _prose(lines: list[str], definitions: dict[str, str], path: Path, address: str) -> NotebookNode:
    """A cell is rendered alone and away from the repository, so it carries its links and pictures with it."""
    attachments = {}

    def attached(picture: re.Match[str]) -> str:
        file = path.parent / picture[2]
        attachments[file.name] = {"image/svg+xml": base64.b64encode(file.read_bytes()).decode()}
        return f"{picture[1]}(attachment:{file.name})"

    def absolute(link: re.Match[str]) -> str:
        if not link["target"] or ":" in link["target"]:
            return link[0]
        if not address:
            return link["text"]
        page = re.sub(r"(README)?\.md\b", lambda end: "" if end[1] else "/", link["target"])
        return f"[{link['text']}]({urljoin(f'{address}/specs/', f'{path.stem}/{page}' if page[:1] == '#' else page)})"

    text = _DEFINITION.sub("", "\n".join(lines))
    text = re.sub(r"<!-- *needs: *(.*?) *-->", r"The next example needs \1.", text)
    for name, target in definitions.items():
        text = text.replace(f"][{name}]", f"]({target})")
    text = _LINK.sub(absolute, for_site(_PICTURE.sub(attached, text), f"specs/{path.name}"))
    text = FENCE.sub(lambda fence: f"$$\n{fence['source']}$$" if fence["language"] == "math" else fence[0], text)
    cell: NotebookNode = v4.new_markdown_cell(text.strip(), attachments=attachments)
    return cell
