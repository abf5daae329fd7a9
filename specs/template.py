"""The reference of example: its exact value, before any rounding. Its gradient is derived from this formula.

The operands are exact numbers, which mix with Python's. Import `exp`, `log`, `sqrt`, `erf` and the like from
`spec_impl.exact`, and not from `math`.

A table may name another function of this file in backticks. Findings then show the first line of its docstring.
"""


def example(x):
    return 0 if x <= 0 else x
