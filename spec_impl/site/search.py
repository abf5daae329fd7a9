"""The words that people search for a clause by. A row says `−0` and `float`, and they type "negative zero bf16"."""

import json
from collections.abc import Iterator
from html import escape

from spec_impl.formats import DTYPES
from spec_impl.formats.dtypes import NICKNAMES
from spec_impl.report.clauses import dtypes_text
from spec_impl.site.operators.names import chinese_names, dotted_names
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.cells import Computed, Pair, Raises, Term
from spec_impl.spec.classes import Class
from spec_impl.spec.model import Clause

# Beside the theme's own fields, where a title weighs 1000 and text 1. These two are searched, and not shown.
_FIELDS = {"about": {"boost": 1000}, "scope": {"boost": 200}}
_CLASSES = {
    "nan": "nan",
    "+nan": "positive nan signbit",
    "-nan": "negative minus nan signbit",
    "±∞": "inf infinity infinite",
    "+∞": "positive inf infinity infinite",
    "-∞": "negative minus inf infinity infinite",
    "±0": "signed zero",
    "+0": "positive signed zero",
    "-0": "negative minus signed zero",
    "subnormal": "subnormal denormal underflow",
    "sign +": "signbit",
    "sign -": "signbit",
}
_LIMITS: dict[object, str] = {0: "zero", "min": "minimum int_min overflow", "max": "maximum int_max overflow"}
_SYNONYMS = {"divide": "division", "remainder": "modulo", "subnormals": "denormal ftz", "grad": "gradient backward"}
# The Chinese for words that a clause may have.
_CHINESE = {
    "gradient": "梯度 反向 求导 导数",
    "overflow": "溢出 上溢",
    "underflow": "下溢",
    "subnormal": "非规格化数 次正规数",
    "denormal": "非规格化数 次正规数",
    "nan": "非数",
    "infinity": "无穷 无穷大",
    "zero": "零",
    "negative": "负 负数",
    "signbit": "符号位",
    "accuracy": "精度 误差",
    "tolerance": "容差 公差",
    "rounding": "舍入",
    "exception": "异常 报错",
    "integer": "整数",
    "complex": "复数",
    "empty": "空 空张量",
    "broadcast": "广播",
    "layouts": "布局 步长 非连续",
    "dtype": "数据类型",
    "shape": "形状",
    "scalar": "标量",
    "scalars": "标量",
    "place": "原地",
    "axes": "轴 维度",
    "tie": "相等值 并列",
}
# Hundreds of clauses have a tolerance. Whoever searches for the word alone wants to choose one, so these go first.
_ON_TOLERANCES = ("explain/#tolerances", "fused/#change-one-line")
_SIGNS = {"<": "negative", ">": "positive", "≠": "nonzero"}


def with_clause_words(index: str, catalog: Catalog) -> str:
    """`index` is the JSON of the theme's search index."""
    parsed = json.loads(index)
    parsed["config"]["fields"] |= _FIELDS
    for entry in parsed["docs"]:
        page, _, anchor = entry["location"].partition("#")
        if page.startswith("specs/") and (clause := catalog.clauses.get(anchor)):
            entry |= _entry(clause, catalog)
        elif entry["location"] in _ON_TOLERANCES:
            entry |= {"about": f"tolerance atol rtol {_CHINESE['tolerance']}", "boost": 10}
    return json.dumps(parsed, ensure_ascii=False, separators=(",", ":"))


def _entry(clause: Clause, catalog: Catalog) -> dict[str, object]:
    formats = [fmt for fmt in DTYPES.values() if clause.holds_for(fmt)]
    names = [fmt.name for fmt in formats]
    operator = catalog.operators.get(clause.operator)
    terms = list(_terms(clause))
    about = [clause.operator, *clause.operator.split("_"), *(operator.aliases if operator else ())]
    about += [*clause.slug.split("-"), *map(_edge, terms)]
    about += [_SYNONYMS.get(word, "") for word in about]
    about += [_CHINESE.get(word, "") for word in _once(about).split()]
    about += chinese_names(operator) if operator else []
    scope = [*names, *(nickname for nickname, name in NICKNAMES.items() if name in names), *map(_sign, terms)]
    scope += dotted_names(operator) if operator else []
    statements = escape(" · ".join(clause.statements).replace("`", ""), quote=False)
    return {
        "title": clause.id,
        "text": f"<p>{clause.level}, in {dtypes_text(formats)}: {statements}</p>",
        "about": _once(about),
        "scope": _once(scope),
        # A query matches as a prefix, so `sgn.nan` finds `sgn.nan-at-infinity` too. The shorter ID goes first.
        "boost": round(1 + 0.2 / len(clause.slug.split("-")), 3),
    }


def _terms(clause: Clause) -> Iterator[Term]:
    for row in clause.rows:
        yield from (part for name in row.inputs for part in row.classes_in(name))
        for result in row.results:
            yield from (result.real, result.imag) if isinstance(result, Pair) else (result,)


def _edge(term: Term) -> str:
    match term:
        case Class(inverted=False, limits=[("=", bound)]):
            return _LIMITS.get(bound, "")
        case Class(inverted=False, name=name):
            return _CLASSES.get(name, "")
        case Raises():
            return "raises exception error"
        case Computed() if term.ulps or term.distance:
            return "tolerance accuracy precision"
    return ""


def _sign(term: Term) -> str:
    if isinstance(term, Class) and not term.inverted:
        return " ".join(_SIGNS.get(relation, "") for relation, bound in term.limits if bound == 0)
    return ""


def _once(phrases: list[str]) -> str:
    return " ".join(dict.fromkeys(" ".join(phrases).split()))
