"""Keeping compiled code for later processes, in the folder that SPEC_IMPL_CACHE names."""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_DIGEST_BYTES = 32  # each file starts with the digest of its code, since damaged code would crash the process


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """Returns the code that was kept under this name, or else makes it. A folder that cannot be used is no error."""
    folder = os.environ.get("SPEC_IMPL_CACHE")
    if not folder:
        return make()
    path = Path(folder, name)
    with suppress(OSError):
        kept = path.read_bytes()
        digest, code = kept[:_DIGEST_BYTES], kept[_DIGEST_BYTES:]
        if digest == sha256(code).digest():
            return code
    code = make()
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(sha256(code).digest() + code)  # a reader that comes too early sees a wrong digest
    return code
