"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Python = Annotated[str | None, Option(metavar="PATH", help="The interpreter, or the environment, that has the build.")]
Device = Annotated[str, Option(metavar="cpu|cuda[:N]", help="Where the operands are.")]
Mode = Annotated[str, Option(metavar="eager|compiled", help="Compiled is torch.compile, jit, XLA or a static graph.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a comment to paste into a review.")]
To = Annotated[list[str] | None, Option(metavar="NAME", help="Only casts to this dtype or group. Repeatable.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same inputs.")]
Spec = Annotated[list[Path] | None, Option(metavar="RFC.md", help="An RFC of your own. Repeatable.")]
