"""Writes the worked tolerances of the operators' pages. Deriving them takes too long for each build of the site.

python -m tools.tolerances [OPERATOR...]
"""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from spec_impl.explain.question import samplers_for
from spec_impl.explain.samples import Sampler
from spec_impl.explain.tolerances import Tolerances
from spec_impl.formats import FloatFormat
from spec_impl.site.operators.names import call_in
from spec_impl.site.operators.tolerances import WORKED, is_exact, read_worked
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Kind, Operator


class Example(NamedTuple):
    shapes: Sequence[str]  # of the first operand
    settings: Sequence[str] = ()
    reference: str = ""  # in plain torch, where the checker's own call of torch will not do


_ROWS = ("8,128", "8,1024", "8,4096")
_IMAGES = ("8,16,14,14", "8,64,28,28", "8,256,28,28")
_ONE = ("8,4096",)  # where the size does not matter
_F = "torch.nn.functional"
_EXAMPLES = {
    "tensordot": Example(_ROWS, (), "torch.tensordot(x, y, 1)"),
    "attention": Example(
        ("1,8,128,64", "1,8,1024,64", "1,8,4096,128"), (), f"{_F}.scaled_dot_product_attention(q, k, v)"
    ),
    "rope": Example(
        ("1,8,128,64",),
        (),
        "x * cos.repeat(1, 2) + x.roll(32, -1) * torch.cat([-sin, sin], -1)",
    ),
    "swiglu": Example(_ONE, (), f"{_F}.silu(gate) * up"),
    "geglu": Example(_ONE, (), f"{_F}.gelu(gate) * up"),
    "cross_entropy": Example(("8,128", "8,4096", "8,32000")),
    "group_norm": Example(_IMAGES, ["groups=8"], f"{_F}.group_norm(x, 8, weight, bias)"),
    "batch_norm": Example(("8,16,7,7", "8,16,14,14", "8,16,28,28")),
    "conv": Example(_IMAGES),
    "max_pool": Example(_IMAGES[:1], ["window=[2, 2]"]),
    "avg_pool": Example(_IMAGES[:1], ["window=[2, 2]"]),
    "where": Example(_ONE),
    "take": Example(_ONE, ["axis=0"]),
    "take_along_axis": Example(_ONE),
    "index_add": Example(("128,64",)),
    "sort": Example(_ONE),
    "argsort": Example(_ONE),
    "top_k": Example(_ONE, ["k=4"]),
    "quantize": Example(_ONE, ["dtype=int8"], "(x / scale).round().clamp(-128, 127).to(torch.int8)"),
    "quantize_blocks": Example(
        _ONE,
        ["scheme=mxfp8"],
        "blocks = x.unflatten(-1, (-1, 32))\n"
        "scales = 2.0 ** (blocks.abs().amax(-1).frexp().exponent - 9)\n"
        "elements = (blocks / scales[..., None]).clamp(-448, 448).flatten(-2)\n"
        "elements.to(torch.float8_e4m3fn), scales.to(torch.float8_e8m0fnu)",
    ),
    "dequantize_blocks": Example(_ONE, ["scheme=mxfp8"], "elements.float() * scales.float().repeat_interleave(32, -1)"),
    "scaled_matmul": Example(_ROWS, ["dtype=bfloat16"], "(x.float() @ y.float() * x_scale * y_scale).bfloat16()"),
}


def example_of(operator: Operator) -> Example | None:
    """Returns None for an operator that has no floats to compare, or that needs a second dtype."""
    if operator.kind in (Kind.TOPIC, Kind.CAST) or not any(isinstance(fmt, FloatFormat) for fmt in operator.dtypes):
        return None
    is_exact_row = operator.kind is Kind.ROW and not any(
        row.has_tolerance for item in operator.clauses for row in item.rows if row.output == "out"
    )
    return _EXAMPLES.get(operator.name, Example(_ONE if operator.kind is Kind.ELEMENTWISE or is_exact_row else _ROWS))


def column(catalog: Catalog, operator: Operator, shape: str, dtype: str | None = None) -> dict[str, Any]:
    example = example_of(operator)
    assert example
    found = Tolerances.of(samplers_for(catalog, operator.name, [shape], dtype, settings=example.settings), catalog)
    return {
        "shape": shape,
        "call": found.call,
        "data": found.data,
        "pairs": {pair.label: [*pair.figures, pair.caveat] for pair in found.pairs},
    }


def script(catalog: Catalog, operator: Operator) -> str:
    """A whole test, in float32 if the operator has that, with spec_impl's kernel in the place of the reader's."""
    example = example_of(operator)
    assert example
    samplers = samplers_for(catalog, operator.name, example.shapes[:1], settings=example.settings)
    sampler = next((item for item in samplers if item.signature.fmt.name == "float32"), samplers[0]).with_telling_data()
    names = ", ".join(sampler.frame.axes)
    *steps, result = (example.reference or call_in("torch", operator)).split("\n")
    keywords = "".join(f", {name}={_literal(name, value)}" for name, value in sampler.keywords.items())
    operands = ", ".join(f"{name}={name}" if name in operator.passed_by_name else name for name in sampler.frame.axes)
    lines = [
        "import spec_impl, torch",
        "from spec_impl.testing import assert_accurate",
        "",
        f"def reference({names}):",
        *(f"    {line}" for line in [*steps, f"return {result}"]),
        "",
        *(f"{name} = {_drawn(sampler, name)}" for name in sampler.frame.axes),
        f"out = spec_impl.{operator.name}({operands}{keywords})  # call your kernel here",
        f"assert_accurate(out, reference, {names})",
    ]
    return "\n".join(lines)


def _literal(name: str, value: object) -> str:
    return f"torch.{value}" if name == "dtype" else repr(value).replace("'", '"')


def _drawn(sampler: Sampler, name: str) -> str:
    data, shape, dtype = sampler.data_of(name), sampler.frame.shape_of(name), sampler.signature.format_of(name).name
    sizes = ", ".join(map(str, shape)) or "()"
    source = re.sub(r"randn?\b", rf"torch.\g<0>({sizes})", re.sub(r"(randint.*)\)", rf"torch.\1, {shape})", data))
    if dtype in ("float32", "int64"):
        return source
    return f"({source}).to(torch.{dtype})" if data.startswith("1 +") else f"{source}.to(torch.{dtype})"


def main(names: Sequence[str]) -> None:
    catalog, lines = Catalog.load(), []
    wanted, earlier = [catalog.operator(name) for name in names], read_worked()
    for name, operator in catalog.operators.items():
        if example := example_of(operator):
            entry = earlier.get(name)
            if not entry or not wanted or operator in wanted:
                columns = [column(catalog, operator, shape) for shape in example.shapes]
                entry = {"settings": example.settings, "columns": columns}
                if not (operator.kind is Kind.ELEMENTWISE and is_exact(columns)):
                    entry["script"] = script(catalog, operator)
            lines.append(f'"{name}": {json.dumps(entry, ensure_ascii=False)}')
    WORKED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
