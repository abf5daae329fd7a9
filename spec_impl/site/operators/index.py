"""The operators by family."""

from spec_impl.results import grouped
from spec_impl.site.conformance.markup import table
from spec_impl.site.terms import definition, inline
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Kind, Operator

_CONTRACTIONS = "Matrix products"
# By the numbers of their RFCs. Any other RFC is a family of its own.
_FAMILIES = {
    "Arithmetic": (12, 8, 4),
    "Signs and classes": (7, 2, 3, 6),
    "Rounding and dtypes": (9, 14, 16),
    "Comparisons and extremes": (11, 10),
    "Exponentials and powers": (18, 19),
    "Trigonometric and hyperbolic": (20, 21),
    "Activations": (22,),
    "Complex parts": (23,),
    "Bits and truth": (24, 13),
    "Reductions": (15, 25, 26, 27),
    "Softmax and normalisers": (28, 29, 33),
    _CONTRACTIONS: (),
    "Attention, gates and losses": (31, 32),
    "Layers and pools": (34,),
    "Indexing and ordering": (35, 36),
    "Quantisation": (37,),
}


def families(catalog: Catalog) -> dict[str, list[Operator]]:
    named = {number: family for family, numbers in _FAMILIES.items() for number in numbers}
    places = list(named)

    def family_of(operator: Operator) -> str:
        rfc = catalog.rfc_of(operator.name)
        if rfc in catalog.added:
            return rfc.title
        return _CONTRACTIONS if operator.kind is Kind.CONTRACTION else named.get(rfc.number, rfc.title)

    def place(operator: Operator) -> int:
        number = catalog.rfc_of(operator.name).number
        return places.index(number) if number in named else len(places)

    found = grouped(sorted(catalog.operators.values(), key=place), family_of)
    return {family: found[family] for family in dict.fromkeys([*_FAMILIES, *found]) if family in found}


def listing(catalog: Catalog) -> str:
    blocks = []
    for family, members in families(catalog).items():
        rows = [[f'<a href="{item.name}/"><code>{item.name}</code></a>', summary(catalog, item)] for item in members]
        blocks += [f"## {family}", table(["Operator", "Gives"], rows, "operators")]
    return "\n\n".join(blocks)


def summary(catalog: Catalog, operator: Operator) -> str:
    """A line of HTML. A topic has no definition, and nor need an outside operator."""
    return inline(definition(operator) or f"the rules of the RFC “{catalog.rfc_of(operator.name).title}”")
