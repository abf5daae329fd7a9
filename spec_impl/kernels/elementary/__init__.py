"""The numerical methods behind the elementary functions. They use +, −, ×, ÷, sqrt, fma and integers, and no libm.

A formula is written once, for a `Number`, and is traced in two precisions. On a float64 `Value` it is *quick*, with a
relative error near 2^−39. On a `Pair` of them it is *precise*, with one near 2^−60. The formulas of activations also
take a float32 `Value`, for 16-bit results, and are then *rough*. `evaluation` chooses, and rounds the result.
"""
