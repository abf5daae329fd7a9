"""`--cpp` gives C++ the overloads and the arithmetic that nvcc gives it."""

import shutil
import subprocess

import pytest

from spec_impl.targets.cpp.compiler import Compiler

# Where nvcc is installed, it is asked too.
TYPES = {
    "float": "exp(f); ::exp(f); std::exp(f); log(f); erf(f); tanh(f); sqrt(f); floor(f); rint(f); abs(f); ::abs(f);"
    "fabs(f); pow(f, f); atan2(f, f); fmod(f, f); copysign(f, f); fma(f, f, f); ldexp(f, i); max(f, f); ::min(f, f);"
    "fmax(f, f); std::fmin(f, f); fmaxf(d, d); rsqrt(f); rsqrtf(d); rcbrt(f); exp10(f); normcdf(f); normcdff(f);"
    "sinpi(f); cospi(f); j0(f); __expf(d); __fdividef(f, f); __fmul_rn(f, f); __saturatef(f)",
    "double": "exp(d); exp(i); abs(d); pow(f, i); pow(f, d); max(f, d); min(d, d); fmax(f, i); rsqrt(d); normcdf(d);"
    "copysign(f, d); __dadd_rn(f, f)",
    "int": "abs(i); max(i, i); min(short(i), short(i)); __float_as_int(f)",
    "unsigned": "max(i, 1u)",
    "long": "abs(long(i)); min(long(i), 1L)",
    "bool": "isnan(f); ::isinf(d); signbit(f)",
}
# With `one` and `nan` known only when the program runs.
FACTS = [
    "abs(-1.5f * one) == 1.5f",
    "log(1 + exp(-20 * one)) == 0",
    "max(nan, one) == 1 && max(one, nan) == 1 && min(nan, one) == 1 && isnan(max(nan, nan))",
    "isnan(std::max(nan, one))",
    "[&] { using namespace std; return max(nan, one); }() == 1",
    "fmaxf(__int_as_float(0x7f800001), one) == 1 && std::fmin(one, __int_as_float(0x7f800001)) == 1",
    "!signbit(fmax(-zero, zero)) && !signbit(max(zero, -zero)) && signbit(fminf(zero, -zero))",
    "max(-1, 1u) == 0xffffffff",
    "near_one * near_one - one == 0x1p-12f + 0x1p-26f",
    "__fmul_rn(near_one, near_one) - one == 0x1p-12f && __fsub_rn(near_one * near_one, one) == 0x1p-12f",
    "rsqrt(4 * one) == 0.5f && rsqrt(-zero) == -INFINITY && rcbrt(-8 * one) == -0.5f",
    "normcdf(zero) == 0.5f && fabs(normcdf(-10.0 * one) / 7.619853024160526e-24 - 1) < 1e-15",
    "sinpi(1e9f * one) == 0 && sinpi(-1.5f * one) == 1 && cospi(2.5f * one) == 0 && cospi(3 * one) == -1",
    "isnan(sinpi(INFINITY * one)) && isnan(cospi(INFINITY * one))",
    "fabs(__expf(85 * one) / expf(85 * one) - 1) > 5e-7 && fabs(__expf(85 * one) / expf(85 * one) - 1) < 1e-5",
    "__fdividef(2e38f, 2e38f * one) == 0 && __fdividef(one, 4) == 0.25f",
    "__saturatef(nan) == 0 && __saturatef(2 * one) == 1",
    "__half2float(__hmul(__float2half(3 * one), __float2half(683 * one))) == 2048",
]


@pytest.fixture
def file(tmp_path, tool, monkeypatch):
    monkeypatch.setenv("CXX", tool("c++"))
    return tmp_path / "mine.cu"


def test_each_call_has_the_type_that_nvcc_gives_it(file):
    assertions = "\n".join(
        f"static_assert(std::is_same_v<decltype({call}), {kind}>);"
        for kind, calls in TYPES.items()
        for call in calls.split(";")
    )
    file.write_text(f"#include <type_traits>\n__device__ void probe(float f, double d, int i) {{\n{assertions}\n}}")
    compiler = Compiler.of(file, "")
    assert compiler.errors(eval(compiler.reading("cuda.h", "cuda"))) == ""
    if nvcc := shutil.which("nvcc"):
        subprocess.run([nvcc, "-w", "-std=c++17", "-ptx", file, "-o", file.with_suffix(".ptx")], check=True)


def test_values_are_those_of_a_device(file):
    # Each fact has a function to itself, since a product that two of them shared would not be fused.
    facts = "".join(
        f"__attribute__((noinline)) bool fact{n}(float one, float zero, float nan, float near_one) {{ return {fact}; }}"
        for n, fact in enumerate(FACTS)
    )
    prints = "".join(f'printf("%d", fact{n}(one, one - 1, NAN * one, one + 0x1p-13f));' for n in range(len(FACTS)))
    file.write_text(f"#include <cstdio>\n{facts}\nint main(int count, char**) {{ float one = count; {prints} }}")
    compiler, program = Compiler.of(file, ""), file.with_name("run")
    command = [*compiler.command, *compiler.own_flags, "-O2", "-x", "c++", "-", "-o", program]
    subprocess.run(command, input=eval(compiler.reading("cuda.h", "cuda")), text=True, check=True)
    answers = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert [fact for fact, answer in zip(FACTS, answers, strict=True) if answer != "1"] == []


def test_a_plain_function_computes_in_float(opspec, file):
    file.write_text("__device__ float softplus_float32(float x) { return log(1 + exp(x)); }")
    run = opspec("explain", "softplus", "-20", "--dtype", "float32", "--cpp", file)
    assert run.status == 1 and "wrong  0.0" in run.out


def test_a_file_may_define_what_cuda_adds_and_may_be_for_a_cpu(opspec, file):
    file.write_text(
        "float rsqrt(float x) { return 7; }\n"
        "#ifdef __CUDA_ARCH__\n#include <cuda_fp16.h>\nfloat rsqrt_float32(float x) { return rsqrt(x); }\n"
        "#else\nfloat rsqrt_float32(float x) { return 0.5; }\n#endif"
    )
    command = ["explain", "rsqrt", "4", "--dtype", "float32", "--cpp", file]
    assert "wrong  7.0" in opspec(*command).out
    assert opspec(*command, "--cxxflags=-U__CUDA_ARCH__").status == 0


def test_an_approximation_that_cannot_be_imitated_is_refused_in_the_dtypes_that_reach_it(opspec, file):
    file.write_text(
        "template <class T> T logarithm(T x) { if constexpr (sizeof(T) == 4) return __logf(x); else return log(x); }"
    )
    run = opspec("check", "--cpp", file, "--functor", "log=logarithm", "--dtype", "float32,float64", "--verbose")
    assert "worst error in float64" in run.out
    assert "unsupported float32" in run.out and "cannot imitate the device's approximation in __logf" in run.out
