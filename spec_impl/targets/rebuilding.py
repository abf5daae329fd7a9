"""Objects of torch and Triton that cannot be pickled, and are made again from their parts in the target's process.

The functions that make them are sent there too, so they use nothing of opspec.
"""

import functools
import importlib.util
import inspect
import linecache
import sys
from types import CellType, ModuleType
from typing import Any


def reduction(item: Any) -> Any:
    """A function and its arguments that make the item again, as `__reduce__` gives. None for an ordinary item."""
    kind = type(item).__name__
    if kind == "CustomOpDef":
        parts = (item._abstract_fn, item._backward_fn, item._setup_context_fn)
        return _defined, (item._qualname, item._schema, item._init_fn, _kernels(item), *parts)
    if kind in ("OpOverloadPacket", "OpOverload"):
        name = getattr(item, "overloadpacket", item)._qualified_op_name
        return _looked_up, (str(item), custom_operators().get(name))
    if kind in ("JITFunction", "GluonJITFunction", "InterpretedFunction", "ConstexprFunction"):
        return _jitted, _triton_parts(item)
    if kind == "_lru_cache_wrapper":
        return _cached, (item.__wrapped__, item.cache_parameters())
    if context := compiler_of(item):
        original = item._orig_mod if is_module(item) else item._torchdynamo_orig_callable
        return _compiled, (original, _compiler_options(context))
    if is_module(item) and (call := vars(item).get("_compiled_call_impl")):  # `Module.compile`, which pickling undoes
        make, arguments, state, *_ = item.__reduce_ex__(2)
        return make, arguments, state | {"_compiled_call_impl": call}
    if inspect.ismethod(item) and item.__func__.__qualname__ == "Function.apply":
        return getattr, (item.__self__, "apply")
    return None


def is_module(item: Any) -> bool:
    """Whether it is an `nn.Module`."""
    return "torch" in sys.modules and issubclass(type(item), sys.modules["torch"].nn.Module)


def compiler_of(item: Any) -> Any:
    """The settings of `torch.compile`, if the item is what that returned."""
    context = None
    if is_module(item):
        context = vars(item).get("dynamo_ctx")
    elif inspect.isfunction(item) and hasattr(item, "_torchdynamo_orig_callable"):
        context = closure_of(item).get("self")
    return context if type(context).__name__ == "OptimizeContext" else None


def closure_of(function: Any) -> dict[str, Any]:
    """Returns the function's free variables, without those that have no value yet."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}


def custom_operators() -> dict[str, Any]:
    """Returns the operators that `torch.library.custom_op` has made, by their qualified names."""
    return dict(getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}))


def extension(name: str, path: str) -> Any:
    """A compiled module that no import finds, such as one from torch's `load_inline`."""
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def namespace(package: str | None, file: str | None) -> dict[str, Any]:
    """Globals for the functions from one file. `torch.compile` imports them by name, which must not run that file."""
    module = ModuleType(f"carried_{len(sys.modules)}")
    module.__package__, module.__file__ = package, file
    sys.modules[module.__name__] = module
    return vars(module)


def _compiler_options(context: Any) -> dict[str, Any]:
    """The back end is inside several wrappers. It holds the mode and the options."""
    options = {"nopython": getattr(context, "fullgraph", False), "dynamic": context._dynamic}
    layer = context.callback
    while layer is not None:
        options["backend"] = layer
        if limit := getattr(layer, "_recompile_limit", None):
            options["recompile_limit"] = limit
        layer = getattr(layer, "_torchdynamo_orig_backend", getattr(layer, "_torchdynamo_orig_callable", None))
    return options


def _compiled(original: Any, options: dict[str, Any]) -> Any:
    import torch._dynamo

    return torch._dynamo.optimize(**options)(original)


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _triton_parts(kernel: Any) -> tuple[Any, ...]:
    """Triton reads the function's source, which a notebook has in no file. That may name modules in annotations."""
    function = kernel.fn
    settings = vars(kernel) | {"repr": vars(kernel).get("_repr")}
    names = inspect.signature(type(kernel).__init__).parameters.keys() & settings.keys() - {"fn"}
    options = getattr(kernel, "kwargs", {name: settings[name] for name in sorted(names)})
    modules = {
        name: item
        for name, item in function.__globals__.items()
        if inspect.ismodule(item) and item.__name__ in ("triton", "triton.language")
    }
    return type(kernel), function, options, linecache.getlines(function.__code__.co_filename), modules


def _jitted(kind: Any, function: Any, options: dict[str, Any], lines: list[str], modules: dict[str, Any]) -> Any:
    file = function.__code__.co_filename
    linecache.cache[file] = (0, None, lines, file)
    function.__globals__.update(modules)
    return kind(function, **options)


def _kernels(operator: Any) -> dict[str | None, Any]:
    """The function for each kind of device, without the wrapper that refers back to the operator."""
    return {
        device: inspect.getclosurevars(inspect.unwrap(kernel)).nonlocals["fn"]
        for device, kernel in operator._backend_fns.items()
    }


def _defined(name: str, schema: str, first: Any, kernels: Any, fake: Any, backward: Any, setup: Any) -> Any:
    import torch

    written = [item.name for item in torch._C.parse_schema(name + schema).arguments if item.is_write]
    operator = torch.library.custom_op(name, first, mutates_args=written, schema=schema)
    for device, kernel in kernels.items():
        operator.register_kernel(device, kernel)
    if fake:
        operator.register_fake(fake)
    if backward:
        operator.register_autograd(backward, setup_context=setup)
    return operator


def _looked_up(dotted: str, _definition: Any) -> Any:
    import operator

    import torch

    return operator.attrgetter(dotted)(torch.ops)
