# %% [markdown]
# # Why is 1.0 // 0.1 nine?
#
# Python says that `1.0 // 0.1` is 9, and that `floor(1.0 / 0.1)` is 10. Floats cannot tell which is right, so this
# notebook uses opspec's exact arithmetic. It then counts how often `floor(x / y)` is wrong, and proves a similar rule
# for integers, which needs z3. To run it yourself, use `python docs/notebooks/exact-answers.py`.
#
# ## What a float holds
#
# A `Real` is an exact number, which never rounds. A dtype can hold only some of them.

# %%
from fractions import Fraction

import numpy as np

from spec_impl.formats import DTYPES, Real
from spec_impl.reference.floor_divide import floor_divide
from spec_impl.symbolic.prover import prove

one, tenth = Real.of(1), Real.of(Fraction(1, 10))
for name in ["float16", "bfloat16", "float32", "float64"]:
    held = DTYPES[name].nearest(tenth)
    print(f"{name:9} 0.1 is {float(held):.20f}, so 1 // 0.1 is {int(floor_divide(one, held))}")

# %% [markdown]
# No dtype holds a tenth. If the nearest value is a little more, ten times it exceeds 1, and the answer is 9. In
# float16 it is a little less, and the answer is 10. That is the clause
# [`floor_divide.floor`](../../specs/0004-floor-divide/#floor_divide.floor): take the floor of the exact quotient of the
# values that the operands really hold.
#
# ## Where the 10 comes from
#
# The exact quotient is below 10 by less than half a step of float64, so the division rounds it up before `floor` sees
# it.

# %%
float64 = DTYPES["float64"]
quotient = one / float64.nearest(tenth)
print(f"short of 10 by  {float(Real.of(10) - quotient):.2e}")
print(f"one step there  {10 - np.nextafter(10.0, 0):.2e}")
print(f"rounded         {float(float64.nearest(quotient))}")

# %% [markdown]
# ## How often does it matter?
#
# Count the wrong floors of three formulas in float32, first on random operands, and then on the kind that people type:
# a number of tenths divided by another.

# %%
formulas = {
    "x // y": lambda x, y: x // y,
    "floor(x / y)": lambda x, y: np.floor(x / y),
    "floor(x * (1 / y))": lambda x, y: np.floor(x * (1 / y)),
}


def count_wrong(x, y):
    exact = map(floor_divide, map(Real.of, x.tolist()), map(Real.of, y.tolist()))
    right, wrong = list(map(int, exact)), {}
    for name, formula in formulas.items():
        wrong[name] = np.sum(formula(x, y) != right)
        print(f"{name:20}{wrong[name]:4} wrong of {len(right):,}")
    return wrong


x, y = np.random.default_rng(0).uniform(0.1, 10, (2, 10_000)).astype(np.float32)
assert not any(count_wrong(x, y).values())

# %%
tenths = (np.arange(1, 101) / 10).astype(np.float32)
wrong = count_wrong(np.repeat(tenths, 100), np.tile(tenths, 100))
assert wrong["x // y"] == 0 < wrong["floor(x / y)"]

# %% [markdown]
# A random test passes all three, because a random quotient is almost never within a rounding error of an integer. The
# quotients of typed numbers often are. So the checker does not rely on chance, and
# [chooses its inputs](../../verdicts/#inputs).
#
# The Array API allows `floor(x / y)`, so the RFC permits it as a variant,
# [`floor_divide.rounded-quotient`](../../specs/0004-floor-divide/#floor_divide.rounded-quotient). Multiplying by 1/y
# rounds twice, and is not allowed.
#
# ## In the integers, prove it
#
# Integer division has a tempting shortcut too: C++'s `/`, here `tdiv`. There is no need to count, since the prover
# covers every integer, and gives a small counterexample if there is one.

# %%
claim = "a // b == tdiv(a, b)"
for facts in [[], ["b > 0"], ["b > 0", "a >= 0"]]:
    print(f"{' and '.join(facts) or 'always':18}{prove(claim, facts)}")

# %% [markdown]
# A positive divisor is not enough. [RFC 4](../../specs/0004-floor-divide/#rewrites) has the rewrites that are safe, and
# `opspec explain floor_divide 1.0 0.1` gives the exact answer for [one input](../../explain/) with no code at all.
