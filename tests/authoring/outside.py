"""A user's RFC and reference, in few words."""

HEAD = """\
---
number: 1
title: Mine
status: draft
reference: mine.py
operators:
  {}
---

"""


def table(columns, *rows):
    """Each row is its cells without the basis, joined by `|`."""
    lines = [f"Clause | Level | {columns} | Basis", " | ".join(["---"] * (columns.count("|") + 4))]
    return "".join(f"| {line} |\n" for line in [*lines, *(f"{row} | The definition" for row in rows)]) + "\n"


def write(folder, operator, tables, reference):
    (folder / "mine.py").write_text(f"from spec_impl.exact import *\n{reference}\n")
    (folder / "mine.md").write_text(HEAD.format(operator) + tables)
    return folder / "mine.md"


def kernel(folder, source, name="kernel"):
    """The arguments that check a function of NumPy arrays."""
    (folder / f"{name}.py").write_text(f"import numpy as np\nfunction = {source}\n")
    return ["--target", "numpy", "--jobs", 1, "--impl", f"{folder / name}.py:function"]
