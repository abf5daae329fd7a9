"""Building the site, for the tests that read it and those that browse it."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ADDRESS = "https://example.org/some/path"


def build(root, site, *options):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site, *options]
    return subprocess.run(command, cwd=root, env=os.environ | {"OPSPEC_SITE": ADDRESS}, capture_output=True, text=True)
