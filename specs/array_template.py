"""array_example(x, index), in plain torch. Its gradients and its error bounds are derived from these steps.

A kernel may round wherever the formula does. To require float32 between the steps, start with `x.float()`.
"""


def array_example(x, index):
    return x.gather(1, index[:, None])[:, 0]
