"""The terms in a clause, as links to their definitions. The links are for a page that is two folders down."""

import re
from functools import cache
from html import escape

from spec_impl.spec.model import SHARED, Clause, Operator, ReferenceName
from spec_impl.spec.phrases import Phrase, Phrases

_INPUTS, _RESULTS, _ROWS = "clauses/#inputs", "clauses/#results", "clauses/#row-operators"
_GRAMMAR = {
    **dict.fromkeys(["finite", "subnormal", "qNaN", "sNaN", "MIN", "MAX", "sign +", "sign −"], _INPUTS),
    **dict.fromkeys(["exact", "raises", "within"], _RESULTS),
    **dict.fromkeys(["all", "some", "no", "empty"], _ROWS),
    "satisfies": "clauses/#an-array-operators-tables",
    "ULP": "specs/0017-accuracy/#what-a-ulp-is",
    "dout": "specs/0001-conventions/#gradients",
}
_TERM = re.compile(rf"`([^`]+)`|\b(?:{'|'.join(map(re.escape, _GRAMMAR))})(?!\w)")
LEVELS = "../../specs/0001-conventions/#levels"


def defined_in(clause: Clause, operator: Operator | None) -> dict[str, Phrase]:
    """The functions of the reference that the clause names. Its operator's page defines them."""
    if not (operator and operator.reference) or clause.operator == SHARED:
        return {}
    phrases = _phrases(operator.reference)
    named = [name for name in re.findall(r"`(\w+)`", clause.rule) if name != operator.name and phrases.described(name)]
    return {name: phrases[name] for name in [*clause.functions, *named]}


def definition(operator: Operator) -> str:
    """The first line of the docstring of the operator's function in the reference."""
    phrase = _phrases(operator.reference).described(operator.name) if operator.reference else None
    return phrase.text if phrase else ""


def linked(cell: str, clause: Clause, operator: Operator | None) -> str:
    """A cell of a clause's table, or its rule, as HTML."""
    defined = defined_in(clause, operator)

    def link(term: re.Match[str]) -> str:
        if not term[1] and clause.rule:  # where these words have their everyday meaning
            return term[0]
        if not term[1]:
            return f'<a class="term" href="../../{_GRAMMAR[term[0]]}">{term[0]}</a>'
        return _link(term[1], clause, defined[term[1]]) if term[1] in defined else f"<code>{term[1]}</code>"

    return _TERM.sub(link, escape(cell))


def linked_rule(markdown: str, clause: Clause, operator: Operator | None) -> str:
    """A prose clause's Markdown, in which a name that is already a link stays as it is."""
    for name, phrase in defined_in(clause, operator).items():
        markdown = re.sub(rf"(?<!\[)`{name}`", _link(name, clause, phrase).replace("\\", "&#92;"), markdown)
    return markdown


def inline(text: str) -> str:
    """Plain words as HTML."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _link(name: str, clause: Clause, phrase: Phrase) -> str:
    target, meaning = f"../../operators/{clause.operator}/#term-{name}", escape(phrase.text.replace("`", ""))
    return f'<a class="term" href="{target}" title="{meaning}"><code>{name}</code></a>'


@cache
def _phrases(reference: ReferenceName) -> Phrases:
    return Phrases(reference)
