"""C++ templates as they stand in a diff, and the stand-ins that they compile against."""

import subprocess
from pathlib import Path

import pytest
import torch
from checking import repro_fails

from spec_impl.targets.cpp import functors
from spec_impl.testing import check

EXAMPLE = Path(__file__).parents[2] / "examples/copysign_functor.h"
STAND_INS = Path(functors.__file__).with_name("stand_ins.h")
TORCH_STYLE = """\ufeff#pragma once\r
#include <c10/util/Half.h>
namespace at::native {
template <typename scalar_t>
C10_HOST_DEVICE inline bool is_infinite(scalar_t a) { return !std::isfinite(static_cast<opmath_type<scalar_t>>(a)); }
template <typename T> struct Sqrt { __device__ __forceinline__ T operator()(T a) const { return std::sqrt(a); } };
template <typename T> struct SqrtGrad { T operator()(T x, T out, T dout) const { return dout / (2 * out); } };
template <typename T> struct Negative { T operator()(T a) const { return ~a + 1; } };
}
"""


@pytest.fixture(autouse=True)
def compiler(tool):
    return tool("c++")


@pytest.fixture
def diff(tmp_path):
    (path := tmp_path / "diff.cuh").write_text(TORCH_STYLE)
    return path


def broken(report):
    return {(result.clause, result.dtype): result for result in report.results if result.verdict == "fail"}


def test_the_copysign_review_s_functor(tmp_path):
    (path := tmp_path / "functor.h").write_text(EXAMPLE.read_text())
    dtypes = ["bfloat16", "float32"]
    faults = broken(check(cpp=path, functor=["copysign=CopySign", "copysign_grad=CopySignGrad"], dtypes=dtypes))
    assert set(faults) == {("copysign.grad-x-infinite", dtype) for dtype in dtypes}
    result = faults["copysign.grad-x-infinite", "bfloat16"]
    assert repro_fails(result)
    one = "static_cast<InT>(1)"
    path.write_text(
        path.read_text().replace("(with_sign_of(x, y) / x)", f"with_sign_of({one}, x) * with_sign_of({one}, y)")
    )
    assert not repro_fails(result)


def test_a_function_template_in_torch_s_types(diff):
    assert set(broken(check(cpp=diff, functor="isinf=is_infinite", dtypes="float16"))) == {("isinf.nan", "float16")}


def test_a_gradient_that_takes_the_result(diff):
    report = check(cpp=diff, functor=["sqrt=Sqrt", "sqrt_grad_x=at::native::SqrtGrad"], dtypes="float32")
    assert report.ok and any(".grad" in result.clause and result.checked for result in report.results)


def test_the_dtypes_that_do_not_compile_are_named(opspec, diff):
    run = opspec("check", "--cpp", diff, "--functor", "negative=Negative", "--dtype", "int8,float32")
    assert run.status == 0 and "judges the host's arithmetic" in run.out
    assert "unsupported float32: NotImplementedError: it does not compile: diff.cuh:8" in run.out


def test_explain_asks_a_functor(opspec, diff):
    run = opspec("explain", "isinf", "nan", "--cpp", diff, "--functor", "isinf=is_infinite")
    assert run.status == 1 and "diff.cuh" in run.out and "isinf.nan" in run.out


@pytest.mark.parametrize(
    ("functor", "words"),
    [
        ("Sqrt", "does not give an operator and a functor"),
        ("sqrt=Sqr", "did you mean `Sqrt`"),
        ("sum=Sqrt", "sum is not elementwise"),
        ("sqrt_grad_z=SqrtGrad", "unknown operand `z`"),
        ("sqrt_grad_x=SqrtGrad", "give the result's functor too"),
    ],
)
def test_a_mistake_gives_status_2(opspec, diff, functor, words):
    run = opspec("check", "--cpp", diff, "--functor", functor, "--dtype", "float32")
    assert run.status == 2 and words in run.err, run.err


def test_a_scalar_function_whose_name_is_nearly_right_is_named(opspec, tmp_path):
    (path := tmp_path / "near.cpp").write_text(
        "bool isnan_float32(float x) { return x != x; }\n"
        "short maximum_bf16(short x, short y) { return x; }\n"
        "float maximum_grad_float32(float x, float y, float dout) { return dout; }\n"
    )
    out = opspec("check", "--cpp", path).out
    assert "maximum_bf16: its name is near maximum_bfloat16" in out
    assert "maximum_grad_float32: its name is near maximum_grad_x_float32" in out


def test_the_stand_ins_compute_as_torch_s_own_types_do(compiler, tmp_path):
    main = """
    #include <cstdio>
    template <class T> void run() {
      using Limits = std::numeric_limits<T>;
      for (uint32_t n = 0; n < 65536; n++) {
        T a(n, T::from_bits()), b(n * 40503u >> 3, T::from_bits());
        for (T c : {a + b, a - b, a * b, a / b, a * 3, 2 / a, T(a * 0.3f), T(0.1 + a), -a, Limits::max()})
          std::printf("%x ", c != c ? 0x7fff : c.x);
        std::printf("%d%d\\n", a < b, a == 0);
      }
    }
    template <class T> void run_maths() {
      for (T a : {-2.7f, 0.3f, 11.5f})
        std::printf("%a %a %a\\n", std::exp(a) * 0.3f, std::abs(a) / a * 0.3f, std::pow(a, 3.0) * 0.3f);
    }
    void run_complex() {
      float parts[] = {0, -1.3f, 2, 1e30f, INFINITY};
      for (int n = 0; n < 625; n++) {
        c10::complex<float> a(parts[n % 5], parts[n / 5 % 5]), b(parts[n / 25 % 5], parts[n / 125]);
        for (c10::complex<float> c : {a * b, a / b, a - b, -a, a * 3.0f, 1.0f / a, 1.0f - a, std::conj(a) * b})
          for (float part : {c.real(), c.imag()}) std::printf("%a ", part != part ? NAN : part);
        std::printf("\\n");
      }
    }
    int main() { run<c10::Half>(); run<c10::BFloat16>(); run_maths<c10::Half>(); run_complex(); }
    """

    def output(includes):
        command = [compiler, "-std=c++20", "-I", Path(torch.__file__).with_name("include"), "-x", "c++", "-"]
        subprocess.run([*command, "-o", tmp_path / "run"], input=includes + main, text=True, check=True)
        return subprocess.run([tmp_path / "run"], capture_output=True, check=True).stdout.splitlines()

    ours = output(f'#define OPSPEC_NARROW_MATH\n#include "{STAND_INS}"')
    theirs = output("#include <c10/util/BFloat16-math.h>\n#include <c10/util/complex.h>")
    assert len(ours) == 2**17 + 628 and [n for n, line in enumerate(ours) if line != theirs[n]] == []
