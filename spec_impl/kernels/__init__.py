"""CPU and CUDA kernels with autograd, written independently of the reference.

`operators/` says what each operator computes, as a function of scalars or of rows. `trace/` turns such a function into
LLVM IR, `runtime/` wraps the IR in loops and runs it on a CPU or a GPU, and `frontend/` connects all that to torch.
`elementary/` has the numerical methods that the elementary functions share.
"""
