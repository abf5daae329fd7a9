"""From a reference and its example to the declaration of an array operator."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from spec_impl.assumptions import Assumption
from spec_impl.enclosure import compared_constants, run_plainly
from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, FloatFormat, Format, Ranks
from spec_impl.inference.binding import Binding, state_of
from spec_impl.inference.integers import is_integer, limit_of, size_divided_by
from spec_impl.inference.sizes import FreeSize, free_sizes
from spec_impl.inference.trials import Axis, Trials
from spec_impl.oracle import Function, watched
from spec_impl.spec.markdown import Place
from spec_impl.spec.model import Example, Kind, Operator

_HUGE = 2**22  # elements in all the operands
_SAMPLE = 2**14  # elements of an operand that is not held whole
_MOST_CONSTANTS = 8


def declared(binding: Binding, varies_sizes: bool, tracked: Sequence[str]) -> tuple[Operator, Binding]:
    """Returns the operator, and the binding with the operands that the reference changes."""
    name, place = name_and_place(binding.reference)
    formats = {own: _format_of(own, tensor.dtype) for own, tensor in binding.tensors.items()}
    if not formats:
        raise UsageError("the example has no tensor", "give the arguments of one call, as in `(x, weight)`")
    trials = Trials(binding)
    try:
        operator = watched(
            lambda: _infer(trials, name, place, formats, varies_sizes), lambda: trials.count, may_round=True
        )
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise Function(f"`{name}`", place, (), binding).failed(error, "the example") from None
    assert operator.example
    return replace(operator, example=replace(operator.example, tracked=tuple(tracked))), trials.binding


def name_and_place(function: Callable[..., Any]) -> tuple[str, Place]:
    plain = inspect.unwrap(function.forward if isinstance(function, nn.Module) else getattr(function, "func", function))
    name = type(function).__name__ if isinstance(function, nn.Module) else getattr(plain, "__name__", "")
    name = name if re.fullmatch(r"\w+", name) else "reference"
    code = getattr(plain, "__code__", None)
    return name, Place(Path(code.co_filename), code.co_firstlineno) if code else Place(Path(name), 1)


def _infer(trials: Trials, name: str, place: Place, formats: dict[str, Format], varies_sizes: bool) -> Operator:
    example, given = dict(trials.sizes), dict(trials.values)
    is_huge = sum(tensor.numel() for tensor in given.values()) > _HUGE
    if not is_huge:
        trials.run()  # so that its own exception is reported
    kept, fixed = _unchangeable(trials)
    free = free_sizes(trials, fixed) if varies_sizes else []

    small = list(trials.tensors().values())
    binding = trials.binding = trials.binding.with_changes(small)
    shared: list[bool] = []

    def with_sharing(*operands: Tensor) -> list[Tensor]:
        results = binding(*operands)
        shared.extend(item.untyped_storage() is own.untyped_storage() for item in results for own in operands)
        return results

    outputs = run_plainly(with_sharing, small)
    if not outputs:
        raise UsageError(f"{place}: `{name}` returns no tensor and changes none", "return a tensor, or a tuple of them")
    results = [_format_of("a result", item.dtype) for item in outputs]
    names = [f"output_{number}" for number in range(len(outputs) - len(binding.changed))]
    names += [f"changed_{own}" for own in binding.changed]

    can_be_small = sum(tensor.numel() for tensor in [*small, *outputs]) <= 2 * _HUGE
    constants = _constants(binding, small) if can_be_small else ()
    integers = [own for own, tensor in given.items() if is_integer(tensor) and own not in kept]
    limits = {own: found for own in integers if (found := limit_of(trials, own, free, constants))}
    axes = {
        axis: f"size{n}" if k == 1 else f"{k}*size{n}" for n, size in enumerate(free) for axis, k in size.tie.items()
    }
    leading = _leading(list(formats.values()))
    return Operator(
        name,
        place,
        Kind.ARRAY,
        tuple(given),
        (leading,),
        own_dtypes={own: (fmt,) for own, fmt in formats.items() if fmt != leading},
        result=_leading(results).name,
        shapes={
            own: tuple(axes.get((own, axis), str(example[own, axis])) for axis in range(tensor.ndim))
            for own, tensor in given.items()
        },
        indices={own: limit for own, (limit, _) in limits.items()},
        relations=tuple(Assumption.parse(text) for n, size in enumerate(free) for text in _relations(f"size{n}", size)),
        outputs=tuple(names) if len(names) > 1 else (),
        may_return_view=any(shared),
        example=Example(
            formula=(lambda *tensors: binding(*tensors)[0]) if len(names) == 1 else binding,
            sizes={f"size{number}": size.example for number, size in enumerate(free)},
            values={own: _ranks(tensor, formats[own]) for own, tensor in given.items()},
            orders={own: memory_order(tensor) for own, tensor in binding.tensors.items()},
            is_huge=is_huge,
            can_be_small=can_be_small,
            tracked=(),
            state=tuple(binding.state),
            parameters=tuple(own for own in binding.state if isinstance(binding.tensors[own], nn.Parameter)),
            kept=tuple(kept),
            indices={own: values for own, (_, values) in limits.items()},
            constants=constants,
        ),
    )


def memory_order(tensor: Tensor) -> tuple[int, ...]:
    """The axes from the outermost in memory. It is empty for the usual order."""
    if tensor.is_contiguous() or 0 in tensor.stride():
        return ()
    return tuple(sorted(range(tensor.ndim), key=lambda axis: -tensor.stride()[axis]))


def _unchangeable(trials: Trials) -> tuple[list[str], set[Axis]]:
    """The operands that must keep their values, and the axes that must keep their sizes.

    The other integers become 0 or 1 in the trials, which is an index at any size.
    """
    binding, kept, totals = trials.binding, [], set()
    for name, tensor in trials.values.items():
        is_buffer = name in binding.state and not isinstance(binding.tensors[name], nn.Parameter)
        # A buffer holds a table or a mask, unless it has one value everywhere, as fresh statistics do.
        if is_buffer and not (tensor.is_floating_point() and tensor.numel() > 1 and tensor.min() == tensor.max()):
            kept.append(name)
        elif is_integer(tensor) and (total := size_divided_by(tensor, trials.sizes.values())):
            kept.append(name)
            totals.add(total)
        elif is_integer(tensor):
            trials.values[name] = tensor.long().clamp(max=1).to(tensor.dtype)
            is_cheap_to_try = tensor.numel() < _SAMPLE and sum(map(Tensor.numel, trials.values.values())) <= _HUGE
            if is_cheap_to_try and not trials.works():
                trials.values[name] = tensor
                kept.append(name)
    return kept, {axis for axis, size in trials.sizes.items() if axis[0] in {*kept, *binding.state} or size in totals}


def _constants(binding: Binding, tensors: Sequence[Tensor]) -> tuple[float, ...]:
    """The numbers that the reference compares with, and the integers that it is given, such as a window's width."""
    plain = [item for item in tree_leaves((binding.args, dict(binding.kwargs))) if type(item) is int and item > 1]
    found = {constant for constant in (*compared_constants(binding, tensors), *plain) if np.isfinite(constant)}
    return tuple(sorted(found, key=lambda constant: (abs(constant), constant))[:_MOST_CONSTANTS])


def _relations(name: str, size: FreeSize) -> Iterator[str]:
    if size.least > size.step:
        yield f"{name} >= {size.least}"
    if size.most:
        yield f"{name} <= {size.most}"
    if size.step > 1:
        yield f"{name} % {size.step} == 0"


def _format_of(name: str, dtype: torch.dtype) -> Format:
    fmt = DTYPES.get(str(dtype).removeprefix("torch."))
    if not fmt or fmt.parts > 1:
        raise UsageError(f"{name} is {dtype}, for which no bound can be derived", "use real floats, integers or bools")
    return fmt


def _leading(formats: Sequence[Format]) -> Format:
    """The dtype that a report names: the narrowest float that is computed in."""
    return min(formats, key=lambda fmt: (not isinstance(fmt, FloatFormat), fmt.part.bits < 16, fmt.part.bits))


def _ranks(tensor: Tensor, fmt: Format) -> Ranks:
    flat = tensor.reshape(-1)
    if len(flat) > _HUGE:
        flat = flat[:: len(flat) // _SAMPLE | 1]
    return fmt.from_array(flat.contiguous().view(torch.uint8).numpy().view(fmt.carrier))


def tracked_in(binding: Binding) -> list[str]:
    """The operands that require a gradient. There are none under `torch.no_grad`."""
    return [name for name, tensor in binding.tensors.items() if tensor.requires_grad and torch.is_grad_enabled()]


def matched_state(reference: Callable[..., Any], theirs: dict[str, tuple[tuple[int, ...], bool]]) -> dict[str, str]:
    """For each parameter and buffer of the reference, the kernel's name for it.

    `theirs` has the shape of each of the kernel's, and whether it is a parameter.
    """
    own = {name: (tuple(item.shape), isinstance(item, nn.Parameter)) for name, item in state_of(reference).items()}
    matched = {name: name for name, (shape, _) in own.items() if name in theirs and theirs[name][0] == shape}
    for name, (shape, is_parameter) in own.items():
        if name not in matched:
            unmatched = (other for other in theirs if other not in matched.values())
            alike = (other for other in unmatched if theirs[other] == (shape, is_parameter))
            if other := next(alike, None):
                matched[name] = other
            elif is_parameter:
                message = f"the kernel has no parameter for the reference's `{name}`, of shape {shape}"
                raise UsageError(message, "give both modules the same parameters, by name or in the same order")
    return matched
