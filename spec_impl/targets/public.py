"""What a user writes to check an array library that opspec does not know."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence


class Adapter(ABC):
    """Spells calls in one library. Give a subclass to `--target` as `FILE.py:CLASS`.

    Each method returns Python source, and runs nothing. The source runs in the target's process, where NumPy is `np`,
    and the same lines make each repro. An argument named `array`, `tensor` or `expression` is source too. A `dtype` is
    a name, such as `"float32"`. A method raises `NotImplementedError` for what the library lacks.

    `name` is the library's, for the report. `device` is what `--device` says.
    """

    name: str
    device: str = "cpu"

    @abstractmethod
    def imports(self) -> list[str]:
        """Lines that import the library, and define whatever the other source needs."""

    @abstractmethod
    def version(self) -> str:
        """An expression for the library's version."""

    @abstractmethod
    def load(self, array: str, dtype: str) -> str:
        """An expression for a tensor with the bits of a NumPy array.

        bfloat16, float8 and float4 come as unsigned integers. Each float4 has a byte to itself.
        """

    @abstractmethod
    def store(self, tensor: str, dtype: str) -> str:
        """An expression for a NumPy array with the bits of a tensor, in the form that `load` takes."""

    @abstractmethod
    def call(self, operator: str, dtype: str, operands: Sequence[str], keywords: Mapping[str, object]) -> str:
        """An expression for the result of an operator, which has its RFC's name, on operands of this dtype.

        An operand may be a Python scalar, or `None` if it is left out. `keywords` are values, as in `{"axis": 0}`, or
        `{"dtype": "int8"}` for a cast.
        """

    def dtype_name(self, tensor: str) -> str:
        """An expression for the name of a tensor's dtype. By default it is that of `tensor.dtype.name`."""
        return f"{tensor}.dtype.name"

    def device_name(self, tensor: str) -> str:
        """An expression for the device that a tensor is on. By default, results are not checked for that."""
        raise NotImplementedError

    def gradients(self, expression: str, operands: Sequence[str]) -> str:
        """An expression for the list of gradients of `expression` for these operands, given the tensor `dout`."""
        raise NotImplementedError(f"{self.name} has no gradients")
