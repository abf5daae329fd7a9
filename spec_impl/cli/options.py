"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Python = Annotated[str | None, Option(metavar="PATH", help="The interpreter, or the environment, that has the build.")]
Device = Annotated[str, Option(metavar="NAME", help="Where the operands are: cpu, cuda:1, mps, npu:0 and so on.")]
Mode = Annotated[str, Option(metavar="eager|compiled", help="Compiled is torch.compile, jit, XLA or a static graph.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a comment to paste into a review.")]
Dtypes = Annotated[list[str] | None, Option(metavar="NAME", help="Only this dtype or group. Repeatable.")]
To = Annotated[list[str] | None, Option(metavar="NAME", help="Only casts to this dtype or group. Repeatable.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same inputs.")]
Spec = Annotated[list[Path] | None, Option(metavar="RFC.md", help="An RFC of your own. Repeatable.")]
Impl = Annotated[
    list[str] | None,
    Option(metavar="LIBRARY[:FUNC]", help="Your functions, in a file, a module or torch.ops.NAMESPACE. Repeatable."),
]
Setup = Annotated[list[str] | None, Option(metavar="CODE", help="Python to run in the target first. Repeatable.")]
Cpp = Annotated[Path | None, Option(metavar="FILE", help="Your C++ scalar functions or functors as the target.")]
Functor = Annotated[list[str] | None, Option(metavar="OP=NAME", help="A template in the --cpp file. Repeatable.")]
Cxxflags = Annotated[str, Option(metavar="FLAGS", help="More flags for $CXX.")]
Allow = Annotated[list[str] | None, Option(metavar="NAME,...", help="Permit these variants, which are off by default.")]
Assume = Annotated[list[str] | None, Option(metavar="EXPR", help="Send only calls for which this holds. Repeatable.")]
Quick = Annotated[bool, Option("--quick", help="Make only a hundred or so small calls.")]
Verbose = Annotated[bool, Option("--verbose", help="Show each dtype's errors, and why each thing was not checked.")]
Timeout = Annotated[
    float | None, Option(min=0.1, metavar="SECONDS", help="For one call. Default: 20, or 300 compiled.")
]
Json = Annotated[Path | None, Option(metavar="FILE", help="Write the report as JSON.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write the report as JUnit XML.")]
Baseline = Annotated[Path | None, Option(metavar="FILE", help="Fail only on what differs from this JSON report.")]
