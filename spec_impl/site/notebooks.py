"""A converted notebook, in the site's own style."""

import re

# The converter inlines 600 KB of JupyterLab's styles, a copy button, and scripts that load from outside hosts.
_EXTRAS = re.compile(
    r"<(style|script|clipboard-copy)\b.*?</\1>|<div class=\"clipboard-copy-txt\".*?</div>",
    re.DOTALL,
)


def plain(html: str) -> str:
    html = _EXTRAS.sub("", html).replace("highlight-ipynb", "highlight").replace('"anchor-link"', '"headerlink"')
    # The theme would build its copy buttons' selectors from a cell's id, which has `=` and is shared with the output.
    html = re.sub(r' id="cell-id=[^"]*"', "", html)
    return re.sub(r"(?s)<pre>(?!<code)(.*?)</pre>", r"<pre><code>\1</code></pre>", html)
