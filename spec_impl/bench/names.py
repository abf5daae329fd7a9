"""The names of what is timed."""

OURS, TORCH, COMPILED, NUMPY, COPY = "spec_impl", "torch", "torch.compile", "NumPy", "copy"
PEERS = (TORCH, COMPILED, NUMPY)  # the copy is a yardstick: it does not compute the result
