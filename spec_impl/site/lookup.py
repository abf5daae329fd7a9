"""The names by which docs/assets/search.js finds an operator.

The theme's search matches a word as a prefix, so it cannot tell `ne` from the start of `nextafter`.
"""

import json

from spec_impl.formats import DTYPES
from spec_impl.formats.dtypes import NICKNAMES
from spec_impl.site.conformance.standings import title
from spec_impl.site.operators.index import summary
from spec_impl.site.operators.names import MEANINGS, chinese_names, dotted_names
from spec_impl.spec.catalog import Catalog
from spec_impl.targets.frameworks import ADAPTERS

# Words that may follow a name, each with the section of the operator's page that it asks for.
_ENDINGS = {
    **dict.fromkeys(("函数", "算子", "运算"), ""),
    **dict.fromkeys(("梯度", "的梯度", "反向", "导数", "grad", "gradient", "backward", "backwarddata"), "#gradient"),
    **dict.fromkeys(("容差", "的容差", "tolerance", "atol", "rtol"), "#tolerances"),
}


def names_data(catalog: Catalog) -> str:
    operators = catalog.operators.values()
    # Where two operators share a name, the later line wins.
    names = {dotted.rpartition(".")[2]: item.name for item in operators for dotted in dotted_names(item)}
    names |= {item.symbol: item.name for item in sorted(operators, key=lambda item: len(item.operands)) if item.symbol}
    names |= {name: item.name for item in operators for name in chinese_names(item)}
    names |= {name: item.name for name, item in catalog.by_name.items()}
    meanings = {name: meant for name, meant in MEANINGS.items() if set(meant) <= catalog.operators.keys()}
    document = {
        "names": {name: [operator] for name, operator in names.items()} | meanings,
        "operators": {item.name: [item.heading, summary(catalog, item)] for item in operators},
        "asides": [*DTYPES, *NICKNAMES, *ADAPTERS, *map(title, ADAPTERS), "np", "tf"],  # may stand beside a name
        "endings": _ENDINGS,
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
