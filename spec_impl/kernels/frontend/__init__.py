"""The ties to torch: operands, promotion, the dispatcher, autograd and the exported functions."""
