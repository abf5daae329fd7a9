"""Source that finds which of torch's functions a user's code has replaced."""

SNAPSHOT = """\
OWNERS = [torch, torch.Tensor, torch.nn.functional, torch.cuda, torch.autograd, torch.testing]
ORIGINALS = [(owner, name, item) for owner in OWNERS for name, item in vars(owner).items() if callable(item)]
ORIGINALS += [(torch.Tensor, name, None) for name in vars(torch.Tensor.__base__) if name not in vars(torch.Tensor)]"""

# torch's compiler, and other installed packages, wrap a few functions for reasons of their own.
REPLACED = """[
    f"{owner.__name__}.{name}"
    for owner, name, original in ORIGINALS
    for item in [vars(owner).get(name)]
    for code in [getattr(item, "__code__", None)]
    if item is not original and not (code and code.co_filename.startswith(torch.__path__[0].removesuffix("torch")))
]"""
