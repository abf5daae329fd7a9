"""The terms in a clause, as links to their definitions. The links are for a page that is two folders down."""

import re
from functools import cache
from html import escape

from spec_impl.spec.model import SHARED, SPECS, Clause, Kind, Operator, ReferenceName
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
# What `exact` comes to in a clause of that name, whose exact values the dtype cannot hold.
_EXACT_IN = {"overflow": "±∞", "wraps": "wrapped around"}
_OF_ROWS, _OF_ELEMENTS = "specs/0025-statistics/#bounds", "specs/0001-conventions/#rounding"
_UNIT_ROUNDOFF = "the dtype's unit roundoff, which is half of the spacing of its floats above 1"
# The symbols that bounds share, and where each is defined. One is explained before those that it is written in.
_ROW_SYMBOLS = {
    "κ": ("1 + A/s, where s is the root that the row is divided by", "specs/0029-normalisers/#bounds"),
    "γ": ("n·u + ω, the relative error of a sum of n terms in any order", _OF_ROWS),
    "ω": ("8v, which is room for a few roundings to the dtype", _OF_ROWS),
    "η": ("what an underflow may lose: twice the smallest normal number, or 2⁻²⁴ in float16", _OF_ROWS),
    "σ": ("the row's standard deviation", "specs/0025-statistics/#decision"),
    "a": ("A·√(n/N)", _OF_ROWS),
    "A": ("the mean of |x| along the row", _OF_ROWS),
    "N": ("n − `correction`", "specs/0025-statistics/#decision"),
    "n": ("the length of the row", _OF_ROWS),
    "u": ("min(v, 2⁻²⁴), since a sum is kept in float32 or wider", _OF_ROWS),
    "v": (_UNIT_ROUNDOFF, _OF_ROWS),
}
_ELEMENT_SYMBOLS = {
    "η": ("the dtype's smallest positive subnormal", _OF_ELEMENTS),
    "u": (_UNIT_ROUNDOFF, _OF_ELEMENTS),
}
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
            words = _what_exact_is(clause, operator) if term[0] == "exact" else term[0]
            return f'<a class="term" href="../../{_GRAMMAR[term[0]]}">{words}</a>'
        return _link(term[1], clause, defined[term[1]]) if term[1] in defined else f"<code>{term[1]}</code>"

    return _TERM.sub(link, escape(cell))


def linked_rule(markdown: str, clause: Clause, operator: Operator | None) -> str:
    """A prose clause's Markdown, in which a name that is already a link stays as it is."""
    for name, phrase in defined_in(clause, operator).items():
        markdown = re.sub(rf"(?<!\[)`{name}`", _link(name, clause, phrase).replace("\\", "&#92;"), markdown)
    return markdown


def symbols_in(words: str, operator: Operator) -> dict[str, str]:
    """The shared symbols that some words about the operator use, and those that they rest on, explained in HTML."""
    found = {}
    for symbol, (meaning, uri) in (_ROW_SYMBOLS if operator.kind is Kind.ROW else _ELEMENT_SYMBOLS).items():
        if _uses(words, symbol):
            found[symbol] = f'{inline(meaning)}. <a href="../../{uri}">RFC {int(uri[6:10])}</a>'
            words += f" {meaning};"
    return found


def symbol_links(words: str, operator: Operator) -> str:
    """A sentence that leads to the definitions of those symbols, if there are any."""
    symbols = (symbol for symbol in symbols_in(words, operator) if _uses(words, symbol))
    links = [f'<a href="../../operators/{operator.name}/#symbol-{symbol}">{symbol}</a>' for symbol in symbols]
    return f"Symbols: {', '.join(links)}" if links else ""


def inline(text: str) -> str:
    """Plain words as HTML."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _uses(words: str, symbol: str) -> bool:
    """A Latin letter may be a word, so it counts only beside a sign of arithmetic."""
    in_formula = rf"[·/+(γ\d] ?{symbol}(?![A-Za-z_]| [a-z\d])|(?<![A-Za-z_]){symbol} ?[·/+−)]"
    return bool(re.search(in_formula if symbol.isascii() else symbol, words))


def _what_exact_is(clause: Clause, operator: Operator | None) -> str:
    if clause.place.path.parent != SPECS:  # another RFC may mean something else by the name
        return "exact"
    words = _EXACT_IN.get(clause.slug, "exact")
    may_lack_infinity = clause.slug == "overflow" and operator and operator.kind is Kind.CAST
    return f"{words}, or NaN in a dtype that has no ∞" if may_lack_infinity else words


def _link(name: str, clause: Clause, phrase: Phrase) -> str:
    target, meaning = f"../../operators/{clause.operator}/#term-{name}", escape(phrase.text.replace("`", ""))
    return f'<a class="term" href="{target}" title="{meaning}"><code>{name}</code></a>'


@cache
def _phrases(reference: ReferenceName) -> Phrases:
    return Phrases(reference)
