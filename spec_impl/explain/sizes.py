"""From the shapes that a kernel's author types to the named sizes of a whole call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from spec_impl.calls import Frame, Shape
from spec_impl.errors import UsageError
from spec_impl.explain.axes import keywords_for
from spec_impl.explain.formulas import unsaid, usual_shapes
from spec_impl.oracle import LEADING_AXIS, Contraction, row_axes, row_frame
from spec_impl.spec.cells import Argument
from spec_impl.spec.model import Form, Kind
from spec_impl.spec.shapes import LEADING, names_in, size_of
from spec_impl.spec.signature import Signature

_MOST_AXES = 8
Framed = tuple[Frame, dict[str, Any]]  # with the call's keywords


def read_shape(text: str) -> Shape:
    words = re.split(r"\s*[,x×]\s*", text.strip().strip("[]()").strip().removesuffix(","))
    if not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words) or len(words) > _MOST_AXES:
        raise UsageError(f"cannot read the shape `{text}`", f"give up to {_MOST_AXES} sizes, as in `--shape 8,4096`")
    if 0 in (shape := tuple(map(int, words))):
        raise UsageError(f"an array of the shape {list(shape)} is empty", "give sizes of 1 or more")
    return shape


def framed(signature: Signature, shapes: Sequence[Shape], axes: str | None, settings: Mapping[str, Argument]) -> Framed:
    """`shapes` are those of the first operands. The others get the shapes that usually go with them."""
    operator = signature.operator
    if len(shapes) > (count := len(operator.operands)):
        raise UsageError(f"{operator.name} takes at most {count} --shape", f"give {' and '.join(operator.operands)}")
    given = dict(zip(operator.operands, shapes, strict=False))
    if operator.kind is Kind.ARRAY:
        # Once every shape is known, an earlier form may fit, which has a name for each size that may differ.
        frame, _ = _in_a_form(signature, given, settings)
        return _in_a_form(signature, {name: frame.shape_of(name) for name in frame.axes}, settings)
    if operator.kind is Kind.CONTRACTION:
        return _contraction(signature, given, axes)
    frame = row_frame(signature, shapes[0])
    if operator.kind is not Kind.ROW:
        for sizes in zip(*(shape[::-1] + (1,) * (_MOST_AXES - len(shape)) for shape in shapes), strict=True):
            if len(set(sizes) - {1}) > 1:
                raise UsageError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        own = {name: tuple(map(str, shape)) for name, shape in given.items()}
        return Frame({**frame.axes, **own}, frame.sizes), keywords_for(signature, axes, [])
    for name, shape in given.items():
        if shape != frame.shape_of(name):
            raise UsageError(f"{name} must have the shape {list(frame.shape_of(name))}, and not {list(shape)}")
    keywords = keywords_for(signature, axes or ("-1" if "axis" in operator.driven else None), [len(shapes[0])])
    if row_axes(signature, keywords, len(shapes[0])) is None:
        raise UsageError(f"`{axes}` are not different axes of an operand that has {len(shapes[0])}")
    return frame, keywords


def _contraction(signature: Signature, given: Mapping[str, Shape], axes: str | None) -> Framed:
    """A missing second operand is a square matrix."""
    x = given["x"]
    y = given.get("y", (x[-1], x[-1]))
    keywords = keywords_for(signature, axes or ("1" if "axes" in signature.operator.driven else None), [len(x), len(y)])
    contraction = Contraction.of(signature, x, y, keywords)
    if not contraction or contraction.stretches:
        hint = "give a --shape for each operand, as in `--shape 8,4096 --shape 4096,1024`"
        raise UsageError(f"the shapes {list(x)} and {list(y)} cannot be contracted", hint)
    return contraction.frame(x, y), keywords


def _in_a_form(signature: Signature, given: Mapping[str, Shape], settings: Mapping[str, Argument]) -> Framed:
    """Fits the shapes to the first form that leaves the least to guess. A mask is left out unless it has a shape."""
    operator, found = signature.operator, []
    masks = operator.optional.keys() & operator.own_dtypes.keys()
    names = [name for name in operator.operands if name in given or name not in masks]
    for number in signature.forms:
        form = operator.forms[number]
        keywords = {**unsaid(operator, form, settings), **settings}
        arguments = {**operator.driven_defaults, **keywords}
        if solved := _solved(form, names, given, arguments):
            frame, guesses = solved
            unlisted = sum(value not in form.values[name] for name, value in arguments.items())
            found.append(((unlisted, guesses, number), (frame, keywords)))
    if not found:
        shapes = ", ".join(f"{name} {list(shape)}" for name, shape in given.items())
        raise UsageError(f"{operator.name} does not take {shapes}", usual_shapes(operator))
    return min(found, key=lambda item: item[0])[1]


def _solved(
    form: Form, names: Sequence[str], given: Mapping[str, Shape], arguments: Mapping[str, Any]
) -> tuple[Frame, int] | None:
    """Returns the sizes that give those shapes, and how many of them were guessed. None if there are none."""
    first = next(iter(given))
    leading = tuple(f"{LEADING_AXIS}{axis}" for axis in range(len(given[first]) + 1 - len(form.shapes[first])))
    axes = {name: (*leading, *own[1:]) if own[:1] == (LEADING,) else own for name, own in form.shapes.items()}
    axes = {name: axes[name] for name in names}
    if any(len(axes[name]) != len(shape) for name, shape in given.items()):
        return None
    for name, shape in given.items():  # a number in a form is only an example, such as the size of a window
        axes[name] = tuple(str(size) if axis.isdigit() else axis for axis, size in zip(axes[name], shape, strict=True))
    every = list(dict.fromkeys(size for own in axes.values() for axis in own for size in names_in(axis)))
    sizes = {name: arguments[name] for name in every if name in arguments}
    for name, size in sizes.items():
        if type(size) is not int or size < 1:
            raise UsageError(f"`{name}` is a size, so it must be 1 or more")

    equations = [pair for name, shape in given.items() for pair in zip(axes[name], shape, strict=True)]
    for axis, size in sorted(equations, key=lambda pair: len(names_in(pair[0]))):
        if unknown := [name for name in names_in(axis) if name not in sizes]:
            sizes |= dict.fromkeys(unknown, 1)
            at_0, at_1 = (size_of(axis, {**sizes, unknown[-1]: value}) for value in (0, 1))
            sizes[unknown[-1]] = max((size - at_0) // (at_1 - at_0), 0)
        if size_of(axis, sizes) != size:
            return None
    # A size that no shape gives is the same as another of its operand, so that a weight is square.
    guessed = [name for name in every if name not in sizes]
    for own in axes.values():
        its_sizes = [name for axis in own for name in names_in(axis) if name not in arguments]
        known = next((sizes[name] for name in its_sizes if name in sizes), given[first][0])
        sizes = dict.fromkeys(its_sizes, known) | sizes
    return Frame(axes, sizes), len(guessed)
