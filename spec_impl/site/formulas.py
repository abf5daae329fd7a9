"""GitHub's `math` fences as MathML, which a browser draws with no script and no font from another host."""

import re

from latex2mathml.converter import convert

# Any fence is matched, so that one quoted inside another is left alone.
FENCE = re.compile(r"(?ms)^(?P<ticks>`{3,})(?P<language>\w*)[^\n]*\n(?P<source>.*?)^(?P=ticks) *$")


def with_mathml(markdown: str) -> str:
    def drawn(fence: re.Match[str]) -> str:
        if fence["language"] != "math":
            return fence[0]
        return f'<div class="formula">{convert(fence["source"], display="block")}</div>'

    return FENCE.sub(drawn, markdown)
