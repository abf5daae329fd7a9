"""Building the site, for the tests that read it and those that browse it."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ADDRESS = "https://example.org/some/path"
REPOSITORY = "https://example.org/team/tensor-spec.git"


def build(root, site, *options, **settings):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site, *options]
    environment = os.environ | {"OPSPEC_SITE": ADDRESS, "OPSPEC_REPOSITORY": REPOSITORY} | settings
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
