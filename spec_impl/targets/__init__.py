"""Spelling calls in a framework, and hosting the process that runs them. Only `Adapter` is public."""

from spec_impl.targets.public import Adapter

__all__ = ["Adapter"]
