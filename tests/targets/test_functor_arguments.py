"""What opspec passes to a functor, and what it asks about. Paddle's activation functors work as they stand."""

import shlex
from pathlib import Path

import pytest
from checking import catalog

from spec_impl.errors import UsageError
from spec_impl.targets.cpp.arguments import completed, parsed
from spec_impl.targets.cpp.declarations import declaration_of
from spec_impl.testing import check

EXAMPLE = Path(__file__).parents[2] / "examples/softplus_functor.h"
PADDLE_STYLE = """
template <typename T>
struct Square : public BaseActivationFunctor<T> {
  __device__ __forceinline__ T operator()(const T a) const { return a * a; }
};
template <typename T>
struct SquareGrad : public BaseActivationFunctor<T> {
  __device__ __forceinline__ T operator()(const T a, const T b) const { return a * (b + b); }
  static constexpr ActBwdOpFwdDeps FwdDeps() { return kDepX; }
};
// The parts are members, unlike those of std::complex.
template <typename T>
struct SquareGrad<ComplexType<T>> : public BaseActivationFunctor<ComplexType<T>> {
  __device__ ComplexType<T> operator()(const ComplexType<T> a, const ComplexType<T> b) const {
    return a * ComplexType<T>(2 * b.real, -2 * b.imag);
  }
  static constexpr ActBwdOpFwdDeps FwdDeps() { return kDepX; }
};
template <typename T>
struct Round : public BaseActivationFunctor<T> {
  std::vector<std::pair<const char*, int*>> GetAttrs() { return {{"decimals", &places}}; }
  __device__ T operator()(const T a) const { return T(rint(double(a) * pow(10.0, places)) / pow(10.0, places)); }
 private:
  int places;
};
template <typename T>
struct Scaled {
  explicit Scaled(T by) : by_(by) {}
  T operator()(T a) const { return a * by_ + shift; }
  T by_, shift;
};
template <typename T> struct Log { T operator()(T x) const { return log(x); } };
template <typename T> struct Half { T operator()(T x, T y, T dout) const { return dout / 2; } };
"""


def deps(value):
    return f"static constexpr ActBwdOpFwdDeps FwdDeps() {{ return ActBwdOpFwdDeps::{value}; }}"


def functor(parameters, rest=""):
    return f"template <class T> struct F : public Base<T, int> {{ T operator()({parameters}) const {{ }} {rest} }};"


def use_of(option, text):
    (use,) = parsed([option], catalog())
    return completed(use, declaration_of(use.name, text))


@pytest.fixture
def paste(tmp_path, tool):
    tool("c++")
    (path := tmp_path / "paste.h").write_text(PADDLE_STYLE)
    return path


@pytest.mark.parametrize(
    ("option", "text", "call"),
    [
        ("exp_grad=F", functor("T a, T b", deps("kDepX")), "F(dout, x)"),
        ("exp_grad=F", functor("T dout, T x", deps("kDepOut")), "F(dout, out)"),
        ("floor_grad=F", functor("const T x", deps("kNoDeps")), "F(dout)"),
        ("exp_grad=F", f"struct Base {{ {deps('kDepOut')} }};" + functor("T, T"), "F(dout, out)"),
        ("exp_grad=F", functor("T arg_dout, T arg_out, T arg_x", deps("kDepX")), "F(dout, out, x)"),
        ("exp_grad=F", functor("const T dout, const T& x"), "F(dout, x)"),
        ("exp_grad=F", functor("T out, T dout"), "F(out, dout)"),
        ("exp_grad=F", functor("T a, T b, T grad"), "F(x, out, dout)"),
        ("exp_grad=f", "template <class T> T f(T dy, T y) { return c ? f(a, b) : dy; }", "f(dout, out)"),
        ("divide_grad_y=F", functor("T x, T y, T d"), "F(x, y, dout)"),
        ("divide_grad_x=F", functor("pair<T, T> dout, T y"), "F(dout, y)"),
        ("divide_grad_x=F(dout, y)", functor("T a, T b"), "F(dout, y)"),
        ("atan2=F", functor("T y, T x"), "F(x, y)"),
        ("softplus=F", functor("T x", "double beta, threshold;"), "F(x, beta=1, threshold=20)"),
        ("softplus=F(threshold=040)", functor("T x", "float beta_; float threshold;"), "F(x, beta=1, threshold=40)"),
        ("softplus=f", "float f(float v, float beta, int n = 2) { }", "f(x, 1)"),
        ("pow=F", "struct Base { M factor; };" + functor("T x"), "F(x, factor=y)"),
        ("round=F", functor("T x", "int decimals;"), "F(x, decimals=decimals)"),
        ("relu=F", functor("T x", "T zero = T(0), one{1}; static const int n; using U = T; void f();"), "F(x)"),
        ("relu=F", functor("T x", "T a, b; F() : a{1}, b(2) {}"), "F(x)"),
        ("relu=F", "struct Empty {};" + functor("T x", "Empty helper;"), "F(x)"),
    ],
)
def test_what_is_passed(option, text, call):
    assert str(use_of(option, text)) == call


@pytest.mark.parametrize(
    ("option", "text", "asked"),
    [
        ("exp_grad=F", functor("T a, T b"), "F(?, ?)"),
        ("exp_grad=F", functor("T dout, T b"), "F(dout, ?)"),
        ("divide_grad=F", functor("T a, T b, T c"), "F(?, ?, ?)"),
        ("atan2_grad=F", functor("T y, T x, T dout"), "F(?, ?, ?)"),
        ("exp_grad=F", functor("T dout, T x") + functor("T dout, T out"), "F(?, ?)"),
        ("exp_grad=F", functor("T a, T b", deps("kDepX")) + functor("T a, T b", deps("kDepOut")), "F(?, ?)"),
        ("relu=F", functor("T x, T slope"), "F(x, ?)"),
        ("relu=F", functor("T x", "private: float alpha;"), "F(x, alpha=?)"),
        ("relu=F", functor("T x", 'float a = 0; P GetAttrs() { return {{"alpha", &a}}; }'), "F(x, alpha=?)"),
        ("relu=F", functor("T x", "T a; F() = default; F(T b) : a(b) {}"), "F(x, a=?)"),
        ("relu=F", functor("T x", "T a; F(T slope) : a(slope) {}"), "F(x, slope=?)"),
        ("relu=F", "struct Inner { float alpha; };" + functor("T x", "Inner inner;"), "F(x, alpha=?)"),
        ("relu=G", functor("T x", "float alpha;") + "template <class T> using G = ns::F<T>;", "G(x, alpha=?)"),
        ("relu=F", functor("T x", "F() : a{1}, b{2} {} T c, a, b;"), "F(x, c=?)"),
        ("gelu=F", functor("T x", "bool approximate;"), "F(x, approximate=?)"),
    ],
)
def test_what_is_asked(option, text, asked):
    with pytest.raises(UsageError, match="cannot tell") as caught:
        use_of(option, text)
    assert f"--functor '{option.partition('=')[0]}={asked}'" in caught.value.help


@pytest.mark.parametrize(
    ("option", "text", "words"),
    [
        ("relu=F(alhpa=1)", functor("T x", "float alpha;"), "did you mean `alpha`"),
        ("relu=F(dout)", functor("T x"), "cannot pass `dout`"),
        ("relu=F(alpha=?)", functor("T x", "float alpha;"), "give a number"),
        ("relu=F(alpha=1, alpha=2)", functor("T x", "float alpha;"), "twice"),
        ("relu=F", functor("Device d, X x, Out out"), "check its twin, CudaF"),
    ],
)
def test_a_mistake_is_explained(option, text, words):
    with pytest.raises(UsageError) as caught:
        use_of(option, text)
    assert words in f"{caught.value} {caught.value.help}"


def test_the_example_fails_only_where_its_sum_is_rounded(tool):
    tool("c++")
    report = check(cpp=EXAMPLE, functor=["softplus=Softplus", "softplus_grad=SoftplusGrad"], dtypes="float32")
    assert {result.clause for result in report.results if result.verdict == "fail"} == {"softplus.value"}
    assert any(".grad" in result.clause and result.checked for result in report.results)


def test_a_specialisation_for_paddle_s_complex_type_is_used(paste):
    report = check(cpp=paste, functor=["square=Square", "square_grad=SquareGrad"], dtypes="complex64")
    assert report.ok and any(".grad" in result.clause and result.checked for result in report.results)


def test_a_complex_function_that_differs_on_a_device_is_refused(opspec, paste):
    run = opspec("check", "--cpp", paste, "--functor", "log=Log", "--dtype", "complex64")
    assert run.status == 2 and "cannot imitate the device's complex log" in run.err


def test_a_private_attribute_gets_each_value_of_the_operator_s_parameter(paste):
    report = check(cpp=paste, functor="round=Round", dtypes="float16")
    assert report.ok and any("decimals" in result.clause and result.checked for result in report.results)


def test_the_answer_to_a_question_is_used(opspec, paste):
    command = ["explain", "positive", "3", "--dtype", "float32", "--cpp", paste, "--functor"]
    run = opspec(*command, "positive=Scaled")
    assert run.status == 2
    option = shlex.split(run.err.partition("--functor")[2])[0].rstrip(",")
    assert "wrong  11.0" in opspec(*command, option.replace("?", "2", 1).replace("?", "5")).out


def test_one_gradient_is_not_taken_for_both(opspec, paste):
    run = opspec("check", "--cpp", paste, "--functor", "add_grad=Half", "--dtype", "float32")
    assert run.status == 2 and "returns one gradient" in run.err


def test_the_base_class_may_be_pasted_too(opspec, paste):
    surroundings = "enum ActBwdOpFwdDeps { kDepX = 1 }; template <class T> struct BaseActivationFunctor {};"
    paste.write_text(surroundings + PADDLE_STYLE)
    assert opspec("explain", "square", "3", "--cpp", paste, "--functor", "square=Square").status == 0
