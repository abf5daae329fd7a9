"""The numerical methods behind the elementary functions. They use +, −, ×, ÷, sqrt, fma and integers, and no libm.

A formula is written once, for a `Number`, and is traced in two precisions. On a float64 `Value` it is *quick*, with a
relative error near 2^−40. On a `Pair` of them it is *precise*, with one near 2^−60. `evaluation` chooses between the
two, and rounds the result.
"""
