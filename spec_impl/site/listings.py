"""The parts of the manual that are generated from the code: the commands, the Python functions and the examples."""

import inspect
import posixpath
import re
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from spec_impl.report.clauses import dtypes_text
from spec_impl.spec.catalog import Catalog

_LANGUAGES = {".py": "python", ".cpp": "cpp", ".h": "cpp", ".md": "markdown"}
_LINE = 80  # a longer signature takes a line for each parameter


def filled(markdown: str, what: str, listing: str) -> str:
    """A page marks the place with a comment, which GitHub does not show."""
    before, mark, after = markdown.partition(f"<!-- The site lists {what} here. -->")
    if not mark:
        raise ValueError(f"the page has no place for {what}")
    return before + listing + after


def commands(group: Any) -> str:
    """`group` is what `typer.main.get_command` returns."""
    rows = [
        f"| [`{name}`](#opspec-{name}) | {_plain(command.help.splitlines()[0])} |"
        for name, command in group.commands.items()
    ]
    index = "\n".join(["| Command | Does |", "|---|---|", *rows])
    return "\n\n".join([index, *(_command(name, command) for name, command in group.commands.items())])


def _command(name: str, command: Any) -> str:
    context = command.context_class(command, info_name=name)
    usage, rows = [f"opspec {name}"], []
    for parameter in command.params:
        if not (record := parameter.get_help_record(context)):
            continue
        form, meaning = record
        if parameter.param_type_name == "argument":
            usage.append(form := parameter.metavar or parameter.name.upper())
            meaning = parameter.help or ""
        if meaning:
            rows.append(f"| <code>{_plain(form)}</code> | {_plain(meaning)} |")
    if any(parameter.param_type_name == "option" for parameter in command.params):
        usage.append("[OPTIONS]")
    table = ["\n".join(["| Argument | Meaning |", "|---|---|", *rows])] if rows else []
    return "\n\n".join([f"## opspec {name}", f"```text\n{' '.join(usage)}\n```", _plain(command.help), *table])


def _plain(text: str) -> str:
    """Help is written for a terminal, so only its backticks are markup."""
    pieces = re.split(r"(`[^`]*`)", text)
    pieces[::2] = [re.sub(r"[|*\[]", lambda sign: f"&#{ord(sign[0])};", escape(piece)) for piece in pieces[::2]]
    return "".join(pieces)


def operators(functions: Iterable[Callable[..., Any]], catalog: Catalog) -> str:
    def facts(name: str) -> str:
        rfc, dtypes = catalog.rfc_of(name), dtypes_text(catalog.operators[name].dtypes)
        return f"Specified by [RFC {rfc.number}](../specs/{rfc.page.path.name}), for {dtypes}.\n{{.quiet}}"

    return "\n\n".join(
        _function(function) + (f"\n\n{facts(function.__name__)}" if function.__name__ in catalog.operators else "")
        for function in functions
    )


def functions(listed: Iterable[Callable[..., Any]]) -> str:
    return "\n\n".join(map(_function, listed))


def base_class(kind: type) -> str:
    methods = (item for name, item in vars(kind).items() if inspect.isfunction(item) and not name.startswith("_"))
    return "\n\n".join([inspect.getdoc(kind) or "", *(_function(method, kind.__name__) for method in methods)])


def _function(function: Callable[..., Any], owner: str = "") -> str:
    signature, name = inspect.signature(function), f"{owner or function.__module__}.{function.__name__}"
    # Without the annotations, which spell out every alias and bury the names.
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    call = f"{name}{inspect.Signature(bare)}"
    if len(call) > _LINE:
        parameters = call.removeprefix(f"{name}(").removesuffix(")").split(", ")
        call = "\n    ".join([f"{name}(", *(f"{parameter}," for parameter in parameters)]) + "\n)"
    return f"### {function.__name__}\n\n```python\n{call}\n```\n\n{inspect.getdoc(function)}"


def examples(folder: Path) -> str:
    paths = sorted((path for path in folder.rglob("*") if path.suffix in _LANGUAGES), key=lambda p: (len(p.parts), p))
    return "\n\n".join(
        f"## {path.relative_to(folder)} {{#{path.name}}}\n\n```{_LANGUAGES[path.suffix]}\n{path.read_text('utf-8')}```"
        for path in paths
    )


def with_example_links(markdown: str, uri: str) -> str:
    """A guide names a file of examples/, which a reader of the site has no other way to open."""
    page = posixpath.relpath("examples.md", posixpath.dirname(uri) or ".")
    mention = r"(?ms)^ *```.*?^ *```|(?<!\[)`examples/(?:\w+/)?(?P<name>[\w-]+\.(?:py|cpp|h|md))`"
    return re.sub(
        mention, lambda found: f"[{found[0]}]({page}#{found['name']})" if found["name"] else found[0], markdown
    )
