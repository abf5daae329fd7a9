// What nvcc gives device code, for a host's compiler. A function that cannot be imitated does not compile.

// Unlike <cmath> and <cstdlib>, these two put the overloads for float in the global namespace, as nvcc does.
#include <math.h>
#include <stdlib.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#define __host__
#define __device__
#define __forceinline__ inline

namespace opspec {

// A 16-bit float with this many stored digits. It rounds to nearest, and ties go to even.
template <int Digits>
struct Bits16 {
  static constexpr int bias = (1 << (14 - Digits)) - 1;
  static constexpr int infinite = 0x7fff >> Digits << Digits;
  uint16_t x;

  void assign(float value) {
    float size = std::fabs(value);
    int bits = std::isnan(size) ? 0x7fff : infinite;
    if (std::isfinite(size)) {
      int exponent = size == 0 ? 1 - bias : std::max(std::ilogb(size), 1 - bias);
      int steps = static_cast<int>(std::nearbyint(std::ldexp(size, Digits - exponent)));
      bits = std::min(((exponent + bias - 1) << Digits) + steps, infinite);
    }
    x = static_cast<uint16_t>(std::signbit(value) << 15 | bits);
  }

  float widened() const {
    int bits = x & 0x7fff, field = std::max(bits >> Digits, 1);
    float size = std::ldexp(static_cast<float>(bits - ((field - 1) << Digits)), field - bias - Digits);
    if (bits >= infinite) size = bits == infinite ? INFINITY : NAN;
    return std::copysign(size, x >> 15 ? -1.0f : 1.0f);
  }
};

template <class T>
T raw(int bits) {
  T value;
  value.x = static_cast<uint16_t>(bits);
  return value;
}

}  // namespace opspec

// Each operation computes in float, and rounds its result.
#define OPSPEC_ARITHMETIC(T, op)                                                                \
  friend T operator op(T a, T b) { return T(a.widened() op b.widened()); }                      \
  friend T& operator op##=(T & a, T b) { return a = a op b; }
#define OPSPEC_COMPARISON(T, op) \
  friend bool operator op(T a, T b) { return a.widened() op b.widened(); }
#define OPSPEC_OPERATORS(T)                                                                       \
  friend T operator-(T a) { return opspec::raw<T>(a.x ^ 0x8000); }                                \
  OPSPEC_ARITHMETIC(T, +) OPSPEC_ARITHMETIC(T, -) OPSPEC_ARITHMETIC(T, *) OPSPEC_ARITHMETIC(T, /) \
  OPSPEC_COMPARISON(T, ==) OPSPEC_COMPARISON(T, !=) OPSPEC_COMPARISON(T, <)                       \
  OPSPEC_COMPARISON(T, <=) OPSPEC_COMPARISON(T, >) OPSPEC_COMPARISON(T, >=)

#ifdef __CUDA_ARCH__

#define __CUDACC__ 1
#define __NVCC__ 1

#if defined(__x86_64__) && !defined(__FMA__)
#error "a device fuses a * b + c into one operation, and this processor cannot"
#endif

// As a template, each function gives way to one that the file or the C library defines for the same types.
#define OPSPEC_FUNCTION template <class = void> inline

namespace opspec {

// A device passes over a NaN, even a signalling one, and puts -0 below +0. The C library need not do either.
template <class T> T greater(T a, T b) { return a != a || a < b || (a == b && std::signbit(a)) ? b : a; }
template <class T> T lesser(T a, T b) { return a != a || a > b || (a == b && !std::signbit(a)) ? b : a; }

// Keeps the compiler from fusing an operation with the next.
template <class T>
T rounded(T value) {
  volatile T stored = value;
  return stored;
}

template <class To, class From>
To same_bits(From value) {
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

// Whole turns are removed exactly, so the zeros are exact.
inline long double sine_of_half_turns(long double a) {
  long double nearest = std::nearbyint(a), sine = std::sin((a - nearest) * std::acos(-1.0L));
  return a == nearest && std::isfinite(a) ? std::copysign(0.0L, a) : std::fmod(nearest, 2) == 0 ? sine : -sine;
}

template <int Digits>
struct CudaNarrow : Bits16<Digits> {
  CudaNarrow() = default;
  template <class T, class = std::enable_if_t<std::is_same_v<T, float>>>
  CudaNarrow(T value) { this->assign(value); }
  operator float() const { return this->widened(); }
  OPSPEC_OPERATORS(CudaNarrow)
};

}  // namespace opspec

#define OPSPEC_PAIR(name, choose, R, A, B) \
  OPSPEC_FUNCTION R name(A a, B b) { return opspec::choose<R>(a, b); }
#define OPSPEC_PAIRS(name, choose, Weak, Strong)                                                    \
  OPSPEC_PAIR(name, choose, Weak, Weak, Weak) OPSPEC_PAIR(name, choose, Strong, Strong, Strong)     \
  OPSPEC_PAIR(name, choose, Strong, Weak, Strong) OPSPEC_PAIR(name, choose, Strong, Strong, Weak)
#define OPSPEC_EXTREME(name, choose)                                                                \
  OPSPEC_PAIRS(name, choose, float, double) OPSPEC_PAIRS(name, choose, int, unsigned)               \
  OPSPEC_PAIRS(name, choose, long, unsigned long)                                                   \
  OPSPEC_PAIRS(name, choose, long long, unsigned long long)                                         \
  OPSPEC_PAIR(opspec_f##name##f, choose, float, float, float)                                       \
  template <class A, class B>                                                                       \
  auto opspec_f##name(A a, B b) -> decltype(std::f##name(a, b)) {                                   \
    return opspec::choose<decltype(std::f##name(a, b))>(a, b);                                      \
  }                                                                                                 \
  namespace std { using ::opspec_f##name; using ::opspec_f##name##f; }
OPSPEC_EXTREME(max, greater)
OPSPEC_EXTREME(min, lesser)
#define fmax opspec_fmax
#define fmin opspec_fmin
#define fmaxf opspec_fmaxf
#define fminf opspec_fminf

// The functions that C++ lacks. Each is computed in a wider type, and rounded once.
#define OPSPEC_EXTRA(name, formula)                                                                 \
  OPSPEC_FUNCTION double name(double value) { long double a = value; return formula; }              \
  OPSPEC_FUNCTION float name(float value) { long double a = value; return formula; }                \
  OPSPEC_FUNCTION float name##f(float value) { return name(value); }
OPSPEC_EXTRA(rsqrt, 1 / std::sqrt(a))
OPSPEC_EXTRA(rcbrt, 1 / std::cbrt(a))
OPSPEC_EXTRA(exp10, std::pow(10.0L, a))
OPSPEC_EXTRA(normcdf, std::erfc(-a / std::sqrt(2.0L)) / 2)
OPSPEC_EXTRA(sinpi, opspec::sine_of_half_turns(a))
OPSPEC_EXTRA(cospi, opspec::sine_of_half_turns(0.5L - std::fabs(std::remainder(a, 2.0L))))
OPSPEC_FUNCTION double rhypot(double a, double b) { return 1 / hypotl(a, b); }
OPSPEC_FUNCTION float rhypotf(float a, float b) { return rhypot(a, b); }
OPSPEC_FUNCTION void sincos(float a, float* sine, float* cosine) { *sine = sinf(a), *cosine = cosf(a); }
// The C library overloads none of these.
OPSPEC_FUNCTION float j0(float a) { return j0(double{a}); }
OPSPEC_FUNCTION float j1(float a) { return j1(double{a}); }
OPSPEC_FUNCTION float jn(int n, float a) { return jn(n, double{a}); }
OPSPEC_FUNCTION float y0(float a) { return y0(double{a}); }
OPSPEC_FUNCTION float y1(float a) { return y1(double{a}); }
OPSPEC_FUNCTION float yn(int n, float a) { return yn(n, double{a}); }

// Intrinsics that round to nearest.
#define OPSPEC_UNFUSED(T, name, op) \
  OPSPEC_FUNCTION T name(T a, T b) { return opspec::rounded(opspec::rounded(a) op opspec::rounded(b)); }
#define OPSPEC_ROUNDED(name, op) OPSPEC_UNFUSED(float, __f##name##_rn, op) OPSPEC_UNFUSED(double, __d##name##_rn, op)
OPSPEC_ROUNDED(add, +) OPSPEC_ROUNDED(sub, -) OPSPEC_ROUNDED(mul, *) OPSPEC_ROUNDED(div, /)
OPSPEC_FUNCTION float __fmaf_rn(float a, float b, float c) { return std::fma(a, b, c); }
OPSPEC_FUNCTION double __fma_rn(double a, double b, double c) { return std::fma(a, b, c); }
OPSPEC_FUNCTION float __frcp_rn(float a) { return 1 / a; }
OPSPEC_FUNCTION double __drcp_rn(double a) { return 1 / a; }
OPSPEC_FUNCTION float __fsqrt_rn(float a) { return std::sqrt(a); }
OPSPEC_FUNCTION double __dsqrt_rn(double a) { return std::sqrt(a); }
OPSPEC_FUNCTION float __frsqrt_rn(float a) { return rsqrt(a); }
OPSPEC_FUNCTION float __saturatef(float a) { return min(max(a, 0.0f), 1.0f); }
OPSPEC_FUNCTION float fdividef(float a, float b) { return a / b; }

#define OPSPEC_SAME_BITS(float_name, F, integer_name, I)                                            \
  OPSPEC_FUNCTION I __##float_name##_as_##integer_name(F a) { return opspec::same_bits<I>(a); }     \
  OPSPEC_FUNCTION F __##integer_name##_as_##float_name(I a) { return opspec::same_bits<F>(a); }
OPSPEC_SAME_BITS(float, float, int, int)
OPSPEC_SAME_BITS(float, float, uint, unsigned)
OPSPEC_SAME_BITS(double, double, longlong, long long)

// The fast intrinsics whose error comes from a step that can be copied. An exponential rounds a product, and
// raises 2 to that. A quotient multiplies by a reciprocal, which is 0 where it would be subnormal.
// Those that glibc declares for its own use are macros.
inline float opspec_fast_power(float a, float log2_of_base) { return exp2f(a * log2_of_base); }
#define __expf(...) opspec_fast_power(__VA_ARGS__, 1.44269504f)
#define __exp10f(...) opspec_fast_power(__VA_ARGS__, 3.32192809f)
OPSPEC_FUNCTION float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b; }

// The error of the others is that of the device's own tables. Only the dtypes that reach such a call are refused.
#define OPSPEC_REFUSED(name)                                                                        \
  template <class... A>                                                                             \
  float opspec_##name(A...) {                                                                       \
    static_assert(!sizeof...(A), "opspec cannot imitate the device's approximation in __" #name);   \
    return 0;                                                                                       \
  }
OPSPEC_REFUSED(logf) OPSPEC_REFUSED(log2f) OPSPEC_REFUSED(log10f) OPSPEC_REFUSED(powf) OPSPEC_REFUSED(sinf)
OPSPEC_REFUSED(cosf) OPSPEC_REFUSED(sincosf) OPSPEC_REFUSED(tanf) OPSPEC_REFUSED(tanhf)
#define __logf opspec_logf
#define __log2f opspec_log2f
#define __log10f opspec_log10f
#define __powf opspec_powf
#define __sinf opspec_sinf
#define __cosf opspec_cosf
#define __sincosf opspec_sincosf
#define __tanf opspec_tanf
#define __tanhf opspec_tanhf

using __half = opspec::CudaNarrow<10>;
using __nv_bfloat16 = opspec::CudaNarrow<7>;
#define OPSPEC_CUDA_NARROW(name, T)                                                                 \
  OPSPEC_FUNCTION T __float2##name(float a) { return a; }                                           \
  OPSPEC_FUNCTION T __float2##name##_rn(float a) { return a; }                                      \
  OPSPEC_FUNCTION float __##name##2float(T a) { return a; }                                         \
  OPSPEC_FUNCTION T __hadd(T a, T b) { return a + b; }                                              \
  OPSPEC_FUNCTION T __hsub(T a, T b) { return a - b; }                                              \
  OPSPEC_FUNCTION T __hmul(T a, T b) { return a * b; }                                              \
  OPSPEC_FUNCTION T __hdiv(T a, T b) { return a / b; }
OPSPEC_CUDA_NARROW(half, __half)
OPSPEC_CUDA_NARROW(bfloat16, __nv_bfloat16)

#endif  // __CUDA_ARCH__
