"""RFC 16. An entry takes the operator, and then its operands."""

import torch

import spec_impl
from catalogue import right, wrong


@wrong("promotion", "uint8", "arrays zero-d other-pairs scalar-range exact-comparison")
def the_first_operand_decides(operate, x, y):
    dtype = next(item.dtype for item in (x, y) if torch.is_tensor(item))
    return operate(*(torch.as_tensor(item).to(dtype) for item in (x, y)))


@wrong("promotion", "float32", "arrays zero-d")
def widens_only_the_result(operate, x, y):
    """Every dtype is right, so only the values show it."""
    x, y = _promoted(x, y)
    if x.dtype != torch.float64:
        return operate(x, y)
    result = operate(x.float(), y.float())
    return result.double() if result.is_floating_point() else result


@wrong("promotion", "float32", "scalars")
def keeps_a_scalar_in_float64(operate, x, y):
    if not any(isinstance(item, float) for item in (x, y)):
        return operate(*_promoted(x, y))
    result = operate(*(torch.as_tensor(item, dtype=torch.float64) for item in (x, y)))
    return result.to(torch.result_type(x, y)) if result.is_floating_point() else result


@wrong("promotion", "float16", "half-scalars")
def passes_a_scalar_as_bfloat16(operate, x, y):
    x, y = (torch.tensor(item).bfloat16().item() if isinstance(item, float) else item for item in (x, y))
    return operate(*_promoted(x, y))


@wrong("promotion", "float32", "integer-exponent")
def negative_base_needs_a_small_exponent(operate, x, y):
    result = operate(*_promoted(x, y))
    return result * torch.nan if operate is torch.pow and y > 2**24 else result


@wrong("promotion", "int32", "exact-comparison")
def compares_with_a_truncated_scalar(operate, x, y):
    return _own(operate)(*(int(item) if isinstance(item, float) else item for item in (x, y)))


@right("promotion", "int64", "rounded-scalars")
def compares_in_float64(operate, x, y):
    if any(isinstance(item, float) for item in (x, y)):
        x, y = (torch.as_tensor(item, dtype=torch.float64) for item in (x, y))
    return _own(operate)(x, y)


@right("promotion", "float16", "wide-scalars")
def never_rounds_a_scalar_in_arithmetic(operate, x, y):
    if torch.is_tensor(y) or operate not in (torch.add, torch.multiply):
        return _own(operate)(x, y)
    return spec_impl.astype(operate(x.double(), y), x.dtype)


@right("promotion", "float32", "rounded-scalars")
def refuses_a_0d_operand_of_another_dtype(operate, x, y):
    if torch.is_tensor(x) and torch.is_tensor(y) and x.dtype != y.dtype and x.dim() != y.dim():
        raise TypeError("the operands have different dtypes")
    return operate(*_promoted(x, y))


def _own(operate):
    return getattr(spec_impl, {"lt": "less", "mul": "multiply"}.get(operate.__name__, operate.__name__))


def _promoted(x, y):
    both = torch.is_tensor(x) and torch.is_tensor(y)
    dtype = torch.promote_types(x.dtype, y.dtype) if both else torch.result_type(x, y)
    return [torch.as_tensor(item, dtype=dtype) for item in (x, y)]
