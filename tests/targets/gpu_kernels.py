"""Kernels for sgn that are right, except that one input breaks the GPU or exhausts its memory."""

import torch

FAR = 2**40  # elements, which is far past any allocation


def _has_the_input(x):
    return bool((x == -77).any())


def with_triton(x):
    from triton_store import store_at

    if _has_the_input(x):
        store_at[(1,)](torch.empty(1, device="cuda"), FAR)
    return x.cuda().sign().to(x.device)


def with_cupy(x):
    import cupy

    if _has_the_input(x):
        kernel = cupy.RawKernel(f'extern "C" __global__ void f(float* out) {{ out[{FAR}LL] = 1; }}', "f")
        kernel((1,), (1,), (cupy.empty(1, "float32"),))
        cupy.cuda.Device().synchronize()
    return x.sign()


def with_an_assertion(x):
    if _has_the_input(x):
        torch.zeros(1, device="cuda")[torch.tensor([5], device="cuda")].cpu()
    return x.sign()


def with_a_message_of_its_own(x):
    try:
        return with_an_assertion(x)
    except RuntimeError:
        pass
    raise NotImplementedError("not this time")


def with_too_much_memory(x):
    if _has_the_input(x):
        torch.empty(FAR, device="cuda")
    return x.sign()


def with_a_harmless_exception(x):
    x.cuda()
    if _has_the_input(x):
        raise ValueError("not this one")
    return x.sign()
