"""The rules for steps that combine many terms in any order: sums, products, bilinear steps and softmax."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf, prod
from typing import Any

import torch
from torch import Tensor

from spec_impl.enclosure import hardware
from spec_impl.enclosure.choices import each, with_unsure_places, with_unsure_writes
from spec_impl.enclosure.elementwise import add, divide, multiply
from spec_impl.enclosure.intervals import Interval, Step, UnknownStepError, cast, furthest, limits, rounded, rule


def summed(exact: Interval, sizes: Tensor, count: Tensor | float) -> Interval:
    """Adds the error of summing `count` terms whose sizes add up to `sizes`, and one rounding."""
    _, _, underflow, largest = limits(exact.dtype)
    error = sizes * (count * hardware.error_of_a_term(exact.dtype))
    if exact.dtype == torch.float64:
        error += count * underflow
    elif exact.dtype != torch.float16:
        error += sizes.clamp(max=count * underflow)
    error.masked_fill_(sizes + error > largest, inf)
    radius = error if exact.radius is None else error.add_(exact.radius)
    return rounded(Interval(exact.dtype, exact.value, radius, 0 if exact.floor >= 0 else -inf))


def linear(function: Callable[..., Tensor], terms: Sequence[Interval], count: Tensor | float | None = None) -> Interval:
    """Encloses a function that adds up its operands' elements, with no negative weight."""
    value = function(*(term.value for term in terms))
    floor = min(term.floor for term in terms)
    sizes = value if floor >= 0 else function(*(term.value.abs() for term in terms))
    radius = None
    if any(term.radius is not None for term in terms):
        radius = function(*(term.radii for term in terms))
        sizes = sizes + radius
    if count is None:
        count = function(*(torch.ones_like(term.value) for term in terms))
    return summed(Interval(terms[0].dtype, value, radius, floor), sizes, count)


@rule("sum")
def _sum(step: Step, x: Interval, dim: Any = None, keepdim: bool = False, dtype: object = None) -> Interval:
    count = x.value.numel() // max(step.shape.numel(), 1)
    return linear(lambda terms: terms.sum(dim, keepdim), [cast(x, step.dtype)], count)


@rule("var var_mean")
def _variance(step: Step, x: Interval, dim: Any = None, correction: float | None = None, keepdim: bool = False) -> Any:
    """Two passes, in float32 or wider."""
    wide, count = torch.promote_types(step.dtype, torch.float32), x.value.numel() // max(step.shape.numel(), 1)

    def average(terms: Interval, divisor: float) -> Interval:
        return divide(linear(lambda items: items.sum(dim, keepdim=True), [terms], count), cast(divisor, wide))

    x = cast(x, wide)
    mean = centre = average(x, count)
    if x.radius is not None:  # the part of the errors that all the elements share does not change a variance
        centre = replace(mean, radius=(mean.radii - x.radius.mean(dim, keepdim=True)).nan_to_num_(inf, inf).abs_())
    deviations = add(x, centre, subtracts=True)
    variance = average(multiply(deviations, deviations), max(count - (1 if correction is None else correction), 0))
    results = [variance] if step.name == "var" else [variance, mean]
    return [cast(item.reshaped(step.shape), step.dtype) for item in results]


@rule("cumsum")
def _running_sum(step: Step, x: Interval, dim: int, dtype: object = None) -> Interval:
    return linear(lambda terms: terms.cumsum(dim), [cast(x, step.dtype)], _counts(x.value, dim))


def _counts(terms: Tensor, dim: int) -> Tensor:
    """Returns 1, 2, 3 and so on along `dim`, in a shape that broadcasts."""
    shape = [size if axis == dim % terms.ndim else 1 for axis, size in enumerate(terms.shape)]
    return terms.new_ones(shape).cumsum(dim)


@rule("index_add scatter_add")
def _add_at(step: Step, x: Interval, dim: int, index: Interval, source: Interval, alpha: float = 1) -> Interval:
    source = source if alpha == 1 else multiply(source, cast(alpha, step.dtype))
    result = linear(lambda start, terms: step.function(start, dim, index.value, terms), [x, source])
    if step.name == "scatter_add":
        return with_unsure_places(result, [index], dim)
    return with_unsure_writes(result, [*[None] * (dim % max(x.value.ndim, 1)), index])


@rule("scatter_reduce")
def _reduce_at(
    step: Step, x: Interval, dim: int, index: Interval, source: Interval, kind: str, include_self: bool = True
) -> Interval:
    def combine(start: Tensor, terms: Tensor, kind: str = kind) -> Tensor:
        return start.scatter_reduce(dim, index.value, terms, kind, include_self=include_self)

    if kind == "prod":
        raise UnknownStepError("aten.scatter_reduce has no rule for a product")
    if kind in ("sum", "mean"):
        count = combine(torch.ones_like(x.value), torch.ones_like(source.value), "sum")
        result = linear(partial(combine, kind="sum"), [x, source], count)
        result = result if kind == "sum" else divide(result, cast(Interval(torch.int64, count.long()), step.dtype))
    else:
        value = combine(x.value, source.value)
        result = Interval(step.dtype, value, furthest(value, list(map(combine, x.ends(), source.ends()))))
    return with_unsure_places(result, [index], dim)


@rule("index_put _index_put_impl", for_integers=True)
def _put(step: Step, x: Interval, indices: Any, source: Interval, accumulate: bool = False, *_: Any) -> Interval:
    places: Any = [index and index.value for index in indices]

    def put(start: Tensor, terms: Tensor) -> Any:
        return torch.ops.aten.index_put(start, places, terms, accumulate)

    if accumulate and step.dtype.is_floating_point:
        return with_unsure_writes(linear(put, [x, source]), indices)
    return with_unsure_writes(Interval(step.dtype, put(x.value, source.value), put(x.radii, source.radii)), indices)


@rule("embedding_dense_backward")
def _add_rows(step: Step, dout: Interval, index: Interval, *options: Any) -> Interval:
    return with_unsure_places(linear(lambda terms: step.function(terms, index.value, *options), [dout]), [index])


@rule("avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d")
def _average_windows(step: Step, x: Interval, window: Sequence[int], *options: Any) -> Interval:
    if "adaptive" in step.name:
        count = prod(before // after + 2 for before, after in zip(x.value.shape[-len(window) :], window, strict=True))
    else:
        count = prod(window) if len(window) > 1 else window[0] ** (3 if "3d" in step.name else 2)
    return linear(lambda terms: step.function(terms, window, *options), [x], count + 1)


@rule(
    "avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward "
    "unfold_backward col2im reflection_pad1d_backward reflection_pad2d_backward replication_pad1d_backward "
    "replication_pad2d_backward upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward "
    "reflection_pad3d_backward replication_pad3d_backward _upsample_nearest_exact1d_backward "
    "_upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward"
)
def _add_overlaps(step: Step, dout: Interval, *rest: Any) -> Interval:
    """Where windows overlap, their few gradients may be added in the dtype itself, as torch adds them."""
    options, rank = each(rest, lambda x: x.value), 3 if "3d" in step.name else 2
    if "adaptive" in step.name:
        count = prod(-(-dout.value.shape[axis] // step.shape[axis]) + 1 for axis in range(-rank, 0))
    elif "avg_pool" in step.name:
        window, stride = (sizes * (rank // len(sizes)) for sizes in (options[1], options[2] or options[1]))
        count = prod(-(-size // gap) for size, gap in zip(window, stride, strict=True))
    else:
        count = step.function(torch.ones_like(dout.value), *options)
    unit, wide_ulp, _, _ = limits(step.dtype)
    return linear(lambda terms: step.function(terms, *options), [dout], count * max(unit / wide_ulp, 1))


@rule(
    "max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
    "adaptive_max_pool2d_backward adaptive_max_pool3d_backward"
)
def _add_at_maxima(step: Step, dout: Interval, x: Interval, *rest: Any) -> Interval:
    """These windows may overlap too."""
    first = -3 if "3d" in step.name else -2
    dout, index = (item.reshaped(item.value.flatten(first).shape) for item in (dout, rest[-1]))

    def add_up(terms: Tensor) -> Tensor:
        return torch.zeros_like(x.value).flatten(first).scatter_add(-1, index.value, terms)

    unit, wide_ulp, _, _ = limits(step.dtype)
    count = add_up(torch.ones_like(dout.value)).sub_(1).clamp_(min=0).mul_(max(unit / wide_ulp, 1))
    return with_unsure_places(linear(add_up, [dout], count), [index], -1).reshaped(step.shape)


@rule(
    "upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
    "upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward"
)
def _interpolate(step: Step, x: Interval, *options: Any) -> Interval:
    """Each weight comes from a rounded coordinate, and may be rounded to the dtype. So it may move to a neighbour."""
    unit, wide_ulp, _, _ = limits(step.dtype)
    rank, sizes = x.value.ndim - 2, x.sizes()

    def function(terms: Tensor) -> Any:
        return step.function(terms, *options)

    def around(items: Tensor) -> Tensor:
        windows = torch.constant_pad_nd(items, [1, 1] * rank)
        for axis in range(2, 2 + rank):
            windows = windows.unfold(axis, 3, 1)
        return windows.flatten(-rank)

    if "backward" in step.name:  # whose terms may be added in the dtype, as those of overlapping windows are
        count = prod(2 * -(-after // before) + 2 for after, before in zip(sizes.shape[2:], step.shape[2:], strict=True))
        result, nearby = linear(function, [x], count * max(unit / wide_ulp, 1)), around(function(sizes)).sum(-1)
    else:
        result, nearby = linear(function, [x], 2**rank), function(around(sizes).amax(-1))
    error = rank * (unit + 2 * wide_ulp * max(*sizes.shape[2:], *step.shape[2:]))
    return replace(result, radius=(result.radii + nearby * error).nan_to_num_(inf, inf))


@rule("logcumsumexp")
def _running_logsumexp(step: Step, x: Interval, dim: int) -> Interval:
    """Each term is added by a `logaddexp`, which rounds at the size of the result so far. Later terms dilute that."""
    value = x.value.logcumsumexp(dim)
    roundings = (value.abs().nan_to_num_(posinf=0) + 4).log_().add_(value).logcumsumexp(dim).sub_(value).exp_()
    radius = furthest(value, [end.logcumsumexp(dim) for end in x.ends()])
    radius += roundings.nan_to_num_(nan=0).mul_(limits(step.dtype).wide_ulp)
    return rounded(Interval(step.dtype, value, radius), [Interval(step.dtype, value)])


@rule("prod cumprod")
def _product(step: Step, x: Interval, *axes: Any, dtype: object = None) -> Interval:
    """Each multiplication may round to the dtype, and a partial product in any order may leave its range."""
    x, (unit, _, underflow, largest) = cast(x, step.dtype), limits(step.dtype)
    total: Any = torch.cumsum if step.name == "cumprod" else torch.sum
    count = _counts(x.value, *axes) if step.name == "cumprod" else x.value.numel() // max(step.shape.numel(), 1)
    sizes, growth = x.sizes(), torch.as_tensor(count * unit, dtype=torch.float64)
    above = step.function(sizes.clamp(min=1), *axes) * growth.exp()
    below = step.function(sizes.clamp(max=1).masked_fill_(sizes == 0, 1), *axes)
    radius = step.function(sizes, *axes) * growth.exp()
    if x.radius is not None:
        growth = growth + total((x.radius / x.value.abs()).nan_to_num_(nan=0, posinf=inf).log1p_(), *axes)
    radius *= -torch.expm1(-growth)
    radius += (above * (count * underflow)).masked_fill_(below * torch.exp(-growth) >= underflow / unit, 0)
    radius.masked_fill_(above > largest, inf)
    return rounded(Interval(step.dtype, step.function(x.value, *axes), radius))


def bilinear(function: Callable[..., Tensor], x: Interval, y: Interval, start: Interval | None = None) -> Interval:
    """Encloses sums of products. They may be added to `start` one by one, or be rounded first."""
    source = hardware.source_of(x, y)
    x, y = hardware.as_factor(x, source), hardware.as_factor(y, source)
    x_sizes, y_sizes = x.sizes(), y.sizes()
    radius = None if x.radius is None else function(x.radius, y_sizes)
    if y.radius is not None:
        radius = function(x.value.abs(), y.radius).add_(0 if radius is None else radius)
    count = function(_is_term(x), _is_term(y)).double()
    sizes = function(x_sizes, y_sizes)
    start_sizes = 0 if start is None else start.sizes().nan_to_num_(posinf=0)
    if start is not None:
        sizes += start_sizes
    error = hardware.error_of_a_narrow_sum(function, x, y, source, hardware.Sum(count, sizes, start_sizes))
    if error is not None:
        radius = error if radius is None else error.add_(radius)
    products = summed(Interval(x.dtype, function(x.value, y.value), radius), sizes, count)
    return products if start is None else add(products, start)


def _is_term(x: Interval) -> Tensor:
    """Returns 0 for each zero, since adding it never rounds. One that is only an underflow from 0 counts as a zero."""
    is_term = x.value != 0
    return (is_term if x.radius is None else is_term | (x.radius > 2 * limits(x.dtype).underflow)).float()


@rule("mm bmm mv dot")
def _matrix_product(step: Step, x: Interval, y: Interval) -> Interval:
    return replace(bilinear(torch.matmul, x, y), factors=(x, y) if step.stored and y.value.ndim > 1 else None)


@rule("addmm baddbmm addmv")
def _affine(step: Step, start: Interval, x: Interval, y: Interval, beta: float = 1, alpha: float = 1) -> Interval:
    x = x if alpha == 1 else replace(multiply(x, cast(alpha, step.dtype)), origin=x.origin)
    start = start if beta == 1 else multiply(start, cast(beta, step.dtype))
    return bilinear(torch.matmul, x, y, start if beta else None)


@rule("convolution")
def _convolution(step: Step, x: Interval, weight: Interval, bias: Interval | None, *options: Any) -> Interval:
    if bias is not None:
        bias = bias.reshaped((-1, *[1] * (weight.value.ndim - 2)))
    return bilinear(lambda left, right: step.function(left, right, None, *options), x, weight, bias)


@rule("convolution_backward")
def _convolution_gradients(step: Step, dout: Interval, x: Interval, weight: Interval, *options: Any) -> list[Any]:
    *options_, wanted = options

    def for_x(upstream: Tensor, weights: Tensor) -> Any:
        return step.function(upstream, x.value.to(upstream.dtype), weights, *options_, [True, False, False])[0]

    def for_weight(upstream: Tensor, inputs: Tensor) -> Any:
        return step.function(upstream, inputs, weight.value.to(upstream.dtype), *options_, [False, True, False])[1]

    return [
        bilinear(for_x, dout, weight) if wanted[0] else None,
        bilinear(for_weight, dout, x) if wanted[1] else None,
        linear(lambda terms: terms.sum([0, *range(2, terms.ndim)]), [dout]) if wanted[2] else None,
    ]


@rule("_softmax _log_softmax logsumexp")
def _softmax(step: Step, x: Interval, dim: Any, *_: Any) -> Interval:
    """These are single steps, since the sum is at least 1 however wide the terms' intervals are.

    Every error is taken as a shift of a logarithm: `shifts` for each term, and `common` for their sum.
    """
    x, (unit, wide_ulp, underflow, _largest) = cast(x, step.dtype), limits(step.dtype)
    if not x.value.numel():
        return cast(-inf, step.dtype)
    greatest = x.value.amax(dim, keepdim=True)
    logs = x.value - greatest
    terms = logs.exp()
    total = terms.sum(dim, keepdim=True)
    shifts = logs.nan_to_num(neginf=0).mul_(-unit - wide_ulp)  # x − m is rounded, and may be scaled for exp2
    if x.radius is not None:
        shifts.add_(x.radius, alpha=1 + unit).add_((logs + x.radius).amax(dim, keepdim=True), alpha=unit)
    log_total = total.log()
    logs -= log_total
    common = (logs + shifts).exp_().sum(dim, keepdim=True).log_().abs_()
    # A term and the sum may each be rounded. exp has an error, and an online sum may be rescaled at each term.
    roundings = 2 * unit + x.value.numel() // total.numel() * hardware.error_of_a_term(step.dtype) + 6 * wide_ulp
    roundings += hardware.division_ulps(step.dtype) * wide_ulp
    if step.name == "logsumexp":
        radius = common + roundings + (unit + 3 * wide_ulp) * log_total
        return rounded(Interval(step.dtype, (greatest + log_total).reshape(step.shape), radius.reshape(step.shape)))
    ceiling = 0.0  # of a log-probability
    if x.radius is None:
        shifts += common + roundings
    else:
        # Fused attention keeps a rounded logsumexp. Its backward pass finds the scores again, perhaps in another order,
        # so there the greatest has no probability of 1 to keep, and may pass it.
        stored = torch.minimum(x.radius.amax(dim, keepdim=True), greatest.abs().mul_(wide_ulp))
        if step.is_for_gradients:
            shifts, ceiling = shifts + common, inf
        else:
            shifts = _beside_the_greatest(logs, shifts, common, dim)
        shifts.add_(roundings).add_(stored)
    if step.name == "_log_softmax":
        return rounded(Interval(step.dtype, logs, shifts.add_(log_total, alpha=unit + 3 * wide_ulp)), [x])
    radius = logs.add_(shifts).clamp_(max=ceiling).exp_().mul_(shifts.clamp_(max=1))
    radius.add_(x.value != -inf, alpha=underflow)
    if x.radius is not None:
        radius.masked_fill_(x.radius.amax(dim, keepdim=True) == inf, inf)
    result = rounded(Interval(step.dtype, terms.div_(total), radius, 0))
    if step.dtype == torch.float64:  # `rounded` takes every float64 zero for an underflow
        result.radii.masked_fill_((x.value == -inf) & (radius == 0), 0)
    return result


@rule("_softmax_backward_data")
def _softmax_gradient(step: Step, dout: Interval, result: Interval, dim: int, _: object) -> Interval:
    """result·(dout − Σ dout·result). The products may be rounded to the dtype, and their sum is wide."""
    wide = torch.promote_types(dout.dtype, torch.float32)
    products = cast(multiply(dout, result, keeps_zeros=False), wide)
    count = dout.value.shape[dim] if dout.value.ndim else 1
    total = linear(lambda terms: terms.sum(dim, keepdim=True), [products], count)
    if dout.factors and dout.value.is_contiguous() and total.value.shape[-1:] == (1,):
        total = replace(total, radius=total.radii + _error_of_stored_attention(step, *dout.factors, result.value))
    return cast(add(products, multiply(cast(result, wide), total, keeps_zeros=False), subtracts=True), step.dtype)


def _error_of_stored_attention(step: Step, upstream: Interval, values: Interval, weights: Tensor) -> Tensor | float:
    """Where out = weights·values, that sum equals Σ upstream·out. Fused attention finds it so, from the stored out."""
    shape = torch.Size([*upstream.value.shape[:-1], values.value.shape[-1]])
    if (shape.numel(), shape[-1:]) != (weights.numel(), weights.shape[-1:]):
        return 0
    sizes = (weights.reshape(shape) @ values.value.mT).mul_(upstream.value).abs_().sum(-1)
    return sizes.reshape(*weights.shape[:-1], 1) * max(step.stored, limits(upstream.dtype).unit)


def _beside_the_greatest(logs: Tensor, shifts: Tensor, common: Tensor, dim: int) -> Tensor:
    """Returns how far each log-probability may move. A logit that is far above the rest keeps its probability of 1."""
    top = logs.argmax(dim, keepdim=True)
    own = shifts.gather(dim, top)
    relative = (shifts + own).scatter_(dim, top, 0).add_(logs).exp_().sum(dim, keepdim=True).log_().abs_()
    return (shifts + common).scatter_(dim, top, torch.minimum(own + common, relative))
