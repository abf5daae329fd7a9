"""What the checker's tests share."""

from contextlib import contextmanager
from functools import cache
from unittest import mock

import numpy as np

from spec_impl import check
from spec_impl.budget import Effort
from spec_impl.check.elementwise import driver
from spec_impl.formats import DTYPES
from spec_impl.generate import effort_for, make_pool
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import BY_ARRAY
from spec_impl.spec.signature import Signature

catalog = cache(Catalog.load)
_POOLS = {}
_MOST_POOLS = 24


def signature_of(operator, dtype="float32"):
    return next(Signature.all_of(catalog().operator(operator), DTYPES[dtype]))


@contextmanager
def sharing_pools():
    """Within this, checks that draw the same inputs share them, and so the reference's values for them."""

    def remembered(key, make):
        _POOLS[key] = _POOLS.pop(key, None) or make()
        if len(_POOLS) > _MOST_POOLS:
            del _POOLS[next(iter(_POOLS))]
        return _POOLS[key]

    def by_element(signature, names, rows, rng):
        key = (str(signature), signature.budget, *names, *rows, str(rng.bit_generator.state))
        return remembered(key, lambda: make_pool(signature, names, rows, rng))

    with mock.patch.object(driver, "make_pool", by_element):
        yield


def with_effort(effort=Effort.FULL, kinds=BY_ARRAY):
    """A thorough check of an array operator takes ten seconds or more, and few tests need all of its calls."""

    def chosen(signature, is_users):
        return effort if signature.operator.kind in kinds else effort_for(signature, is_users)

    return mock.patch("spec_impl.check.checker.effort_for", chosen)


def taken_as_steady():
    """For a pure function of its inputs. The checker would make each failing call again, only to learn that."""

    def none_differ(target, failing, output, is_thorough):
        return [np.zeros_like(wrong) for _, wrong in failing]

    return mock.patch("spec_impl.check.repeats.unsteady_values", none_differ)


def check_task(target, names, dtype, seed=0):
    """The results of one operator in one dtype, by clause. The target is left running."""
    (task,) = check.plan(catalog(), [names] if isinstance(names, str) else names, [dtype])
    target.start()
    return {result.clause: result for result in check.check_task(target, task, seed).results}


def verdicts(results, *kinds):
    return {clause for clause, result in results.items() if result.verdict in kinds}


def repro_fails(result, *swaps):
    """Runs a counterexample's script in this process, after swapping pieces of its text for others.

    A wrong value must fail the script's assertion. Any other exception is a fault of the script, unless the result is
    about an exception.
    """
    script = result.counterexample.repro
    for old, new in swaps:
        script = script.replace(old, new)
    try:
        exec(compile(script, "<repro>", "exec"), {})
    except SystemExit as stop:
        return bool(stop.code)
    except AssertionError:
        return True
    except Exception as error:
        got = result.counterexample.got["text"]
        if type(error).__name__ not in got and got != "an exception":
            raise
        return True
    return False
