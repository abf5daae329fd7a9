from spec_impl.exact import log


def logit(x):
    return log(x / (1 - x))
