"""An adapter that was written before a dtype existed."""

import numpy as np
import pytest

from spec_impl.formats import DTYPES
from spec_impl.targets.custom import Custom

ADAPTER = """
from spec_impl.targets import Adapter

class Mine(Adapter):
    imports = version = store = call = None

    def load(self, array, dtype):
        return f"{array}.view({dtype!r})" if dtype.startswith("float8") else array
"""


def test_bits_that_it_passes_on_as_integers_are_a_refusal(tmp_path):
    (path := tmp_path / "mine.py").write_text(f"import ml_dtypes{ADAPTER}")
    adapter, names = Custom(path=path, class_name="Mine"), {"codes": np.uint8([128])}
    assert eval(adapter.load("codes", DTYPES["float8_e8m0fnu"]), names).tolist() == [2]
    with pytest.raises(NotImplementedError, match="does not load float4_e2m1fn"):
        eval(adapter.load("codes", DTYPES["float4_e2m1fn"]), names)
