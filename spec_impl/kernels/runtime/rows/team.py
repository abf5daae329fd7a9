"""What a row kernel needs from a device."""

from abc import ABC, abstractmethod

import torch

from spec_impl.kernels.trace.value import Element, Value


class Team(ABC):
    """Members that run each instruction together. A traced value holds one number for each of them."""

    size: int  # a power of two
    member: Value  # the number of each, as an int32
    is_vector = False  # whether the members are lanes, so that one plain load or store serves them all

    @abstractmethod
    def load(self, address: Value, stride: Value, count: Value, dtype: torch.dtype, last: Value) -> Element:
        """An element for each of the first `count` members, `stride` bytes apart.

        The others get anything. `last` is the address of the tensor's last element, beyond which nothing is read.
        """

    @abstractmethod
    def load_one(self, address: Value, dtype: torch.dtype) -> Element:
        """One element, in one lane."""

    @abstractmethod
    def store(self, element: Element, address: Value, stride: Value, count: Value) -> None:
        """Write what each of the first `count` members holds."""

    @abstractmethod
    def padded(self, value: Value, count: Value, filler: float) -> Value:
        """The value in the first `count` members, and the filler in the others."""

    @abstractmethod
    def any(self, condition: Value) -> Value:
        """Whether it holds for some member, in one lane."""

    @abstractmethod
    def tell_of_retry(self) -> None:
        """Let the host know that a row needs a second attempt, if it can learn that without waiting."""

    @abstractmethod
    def exchange(self, value: Value, distance: int) -> Value:
        """Each member gets the value of the one whose number differs from its own in the bit `distance`."""
