"""Links are written for the repository, so that they work there. On the site, docs/ is the root, with specs/ in it."""

import posixpath
import re
import shlex

# A fenced block is matched first so that it is left alone.
_UPWARD_LINK = re.compile(r"(?ms)^ *```.*?^ *```|(?P<lead>\]\(|^\[[^\]\n]+\]: +)(?P<path>\.\./[^\s)#]+)")


def for_site(markdown: str, uri: str) -> str:
    """`uri` is the page's path on the site."""
    folder = posixpath.dirname(uri)
    source_folder = folder if uri.startswith("specs/") else posixpath.join("docs", folder)

    def moved(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        target = posixpath.normpath(posixpath.join(source_folder, link["path"])).removeprefix("docs/")
        return link["lead"] + posixpath.relpath(target, folder or ".")

    return _UPWARD_LINK.sub(moved, markdown)


def with_clone(markdown: str, address: str) -> str:
    """The home page, whose install block starts by cloning, if there is an address to clone."""
    start = "```sh\n"
    clone = f"git clone {shlex.quote(address)} opspec\ncd opspec\n" if address else ""
    return markdown.replace(start, start + clone, 1)
