"""Inputs on which an elementary function needs the most precision."""

import math

# For each function, the float32 inputs whose results are nearest to a tie: from 2^−50 of their size down to 2^−77.
# They come from a sweep of every input, which left out the symmetric half of an odd or even function.
NEAREST_TO_A_TIE = {
    "exp": "-0x1.d2259ap+3 -0x1.e1dbe2p-8 -0x1.c1c4b8p-10",
    "exp2": "-0x1.2cp+7 -0x1.5a3f34p-21 -0x1.e7526ep-6 -0x1.a7a04cp-14 0x1.853a6ep-9",
    "expm1": "0x1.84a5bap-4 0x1.94c582p-22 -0x1.eb97f8p-19 0x1.4a9cf4p-11 0x1.6a09e6p-24",
    "log": "0x1.b121a6p+76 0x1.bacb4ap+25 0x1.c09d7cp+27 0x1.5190cp+78 0x1.22d57p-65",
    "log1p": "0x1.800006p-21 -0x1.7ffffap-21 0x1.b121a6p+76 0x1.fb035ap-2 0x1.30bf04p+43",
    "log10": "0x1.4d83bap+70 0x1.0acfc8p+67 0x1.7bdb9p+12 0x1.fddcf4p-98 0x1.1727b8p-91",
    "rsqrt": "0x1.7431c6p-125 0x1.7431c6p-123 0x1.7431c6p-121 0x1.7431c6p-119 0x1.7431c6p-117",
    "sin": "0x1.487e0cp+103 0x1.33333p+13 0x1.95f654p+44 0x1.524856p+80 0x1.e35bc6p+7",
    "cos": "0x1.2b9622p+67 0x1.3170fp+63 0x1.887814p+51 0x1.96344ep+117 0x1.119ae6p+115",
    "tan": "0x1.fa6748p+64 0x1.b0e75cp+59 0x1.296846p+111 0x1.78b08cp+11 0x1.5ce84cp+124",
    "asin": "0x1.107434p-1 0x1.cbf43cp-4",
    "acos": "0x1.04c444p-12 0x1.110b46p-26 -0x1.80d99ap-7 0x1.145f36p-6 -0x1.3abeeap-10",
    "atan": "0x1.1ad646p-4 0x1.f83792p-9 0x1.ac6ff4p-10 0x1.e00a3p+25 0x1.e00a2ep+25",
    "sinh": "0x1.250bfep-11 0x1.6d543ep-9",
    "cosh": "0x1.deeeap-11 0x1.c12a5p-5",
    "asinh": "0x1.b121a6p+75 0x1.c09d7cp+26 0x1.bacb4ap+24 0x1.5190cp+77 0x1.6351d8p+94",
    "acosh": "0x1.b121a6p+75 0x1.bacb4ap+24 0x1.c09d7cp+26 0x1.5190cp+77 0x1.6351d8p+94",
    "atanh": "0x1.e3cf42p-11 0x1.713744p-12 0x1.ac6fd6p-10",
    "sigmoid": "-0x1p-24 0x1p-23 -0x1.8p-23 -0x1.4p-22 0x1.8p-22",
    "silu": "-0x1p-24 0x1p-23 0x1.8p-21 -0x1.8p-21 0x1.4p-19",
    "gelu": "0x1.6148dep-16 -0x1.6148dep-16 0x1.9437c4p-14 -0x1.9437c4p-14 0x1.92798cp-3",
    "gelu_tanh": "0x1.6148dep-16 -0x1.6148dep-16",
    "softplus": "0x1.d483ap-12 0x1.47f11p+2 0x1.ad174ep-10 0x1.172c44p-12",
    "erf": "0x1.81d5acp-13 0x1.800afap-12",
}

# The first is the nearest of all float64 numbers, at 2^−61. The others lie on both sides of the change of method.
NEAR_A_MULTIPLE_OF_HALF_PI = [
    6381956970095103 * 2.0**797,
    *(count * (math.pi / 2) for count in (1, 2, 3, 29, 58, 204551, 9206271, 683565275, 683565277, 2**40 + 1)),
]
