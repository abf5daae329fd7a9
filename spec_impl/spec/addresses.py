"""Where on the web the project and its clauses are."""

import json
import os
import re
import subprocess
from importlib import metadata

from spec_impl.spec.catalog import link
from spec_impl.spec.model import SPECS, Clause


def public_address(remote: str) -> str:
    """A git remote as others can clone it: without a password, and nothing for a folder of this machine."""
    pattern = r"(?:https?://(?:[^@/]*@)?|git@)(?P<host>[^:/]+(?::\d+(?=/))?)[:/](?P<path>.+)"
    found = re.fullmatch(pattern, remote.removeprefix("ssh://"))
    return f"https://{found['host']}/{found['path']}" if found else ""


def repository() -> str:
    """The address to clone from, if one is known."""
    return os.environ.get("OPSPEC_REPOSITORY") or public_address(_source()[0])


def web_address(clause: Clause) -> str:
    """The clause on the site, or else its line in the repository at this commit. Empty if neither is known."""
    if "://" in (address := link(clause)):
        return address
    if clause.place.path.parent != SPECS or not (home := public_address(repository())):
        return ""
    page = f"{home.rstrip('/').removesuffix('.git')}/blob/{_source()[1] or 'HEAD'}/specs/{clause.place.path.name}"
    return f"{page}?plain=1#L{clause.place.line}"


def _source() -> tuple[str, str]:
    """The remote and the commit of this checkout, or of the git URL that pip installed."""
    if (SPECS.parent / ".git").exists():  # git itself would also find a repository around an environment
        return _git("remote", "get-url", "origin"), _git("rev-parse", "HEAD")
    try:
        installed = json.loads(metadata.distribution("opspec").read_text("direct_url.json") or "{}")
        return installed["url"], installed["vcs_info"]["commit_id"]
    except (metadata.PackageNotFoundError, KeyError, ValueError):
        return "", ""


def _git(*arguments: str) -> str:
    try:
        return subprocess.run(["git", *arguments], cwd=SPECS, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""
