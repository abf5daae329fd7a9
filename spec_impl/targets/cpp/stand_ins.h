// What a functor from Paddle or torch needs in order to compile alone, and what opspec calls it with.
#include <array>
#include <utility>
#include <vector>

#include "cuda.h"

#define HOSTDEVICE
#define HOST
#define DEVICE
#define UNUSED
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_ALWAYS_INLINE inline
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define __ubsan_ignore_float_divide_by_zero__
#define __ubsan_ignore_undefined__
#define PADDLE_ENFORCE(condition, ...) ((condition) ? void() : throw 1)
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b))
#define TORCH_CHECK(condition, ...) PADDLE_ENFORCE(condition)

namespace opspec {

template <class T, int Digits>
struct Limits16 {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int digits = Digits + 1;
  static T min() { return raw<T>(1 << Digits); }
  static T denorm_min() { return raw<T>(1); }
  static T max() { return raw<T>(T::infinite - 1); }
  static T lowest() { return raw<T>(0x8000 | (T::infinite - 1)); }
  static T epsilon() { return raw<T>((T::bias - Digits) << Digits); }
  static T infinity() { return raw<T>(T::infinite); }
  static T quiet_NaN() { return raw<T>(T::infinite | 1 << (Digits - 1)); }
};

}  // namespace opspec

// In torch an integer joins the 16-bit type, and a wider float takes it along.
#define OPSPEC_MIXED(T, op)                                                                     \
  OPSPEC_ARITHMETIC(T, op)                                                                      \
  template <class U, class R = opspec::Beside<T, U>>                                            \
  friend R operator op(T a, U b) { return R(a) op R(b); }                                       \
  template <class U, class R = opspec::Beside<T, U>>                                            \
  friend R operator op(U a, T b) { return R(a) op R(b); }

namespace opspec {
template <class T, class U>
using Beside = std::enable_if_t<std::is_arithmetic_v<U>, std::conditional_t<std::is_integral_v<U>, T, U>>;

// Smith's quotient, which both frameworks use: the divisor's smaller part is taken as a share of its larger.
template <class T>
std::complex<T> quotient(std::complex<T> x, std::complex<T> y) {
  T a = x.real(), b = x.imag(), c = y.real(), d = y.imag();
  if (std::abs(c) >= std::abs(d)) {
    T share = d / c, scale = 1 / (c + d * share);
    return {(a + b * share) * scale, (b - a * share) * scale};
  }
  T share = c / d, scale = 1 / (d + c * share);
  return {(a * share + b) * scale, (b * share - a) * scale};
}

// Unlike that of std::complex, this product does not recover an infinity from NaNs.
template <class T>
std::complex<T> product(std::complex<T> x, std::complex<T> y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

}  // namespace opspec

#define OPSPEC_COMPLEX(op, formula)                                                             \
  friend complex operator op(complex left, complex right) {                                     \
    std::complex<T> a(left), b(right);                                                          \
    return formula;                                                                             \
  }                                                                                             \
  friend complex& operator op##=(complex & a, complex b) { return a = a op b; }
#define OPSPEC_WITH_REAL(op) \
  friend complex operator op(complex a, T b) { return std::complex<T>(a) op b; }

// On a device these are Thrust's, which break other clauses than the C library's do.
#ifdef __CUDA_ARCH__
#define OPSPEC_THRUST(Complex, name)                                                            \
  template <class T>                                                                            \
  Complex<T> name(Complex<T> a) {                                                               \
    static_assert(!sizeof(T), "opspec cannot imitate the device's complex " #name);             \
    return a;                                                                                   \
  }
#else
#define OPSPEC_THRUST(Complex, name) \
  template <class T> Complex<T> name(Complex<T> a) { return std::name(std::complex<T>(a)); }
#endif
#define OPSPEC_THRUST_FUNCTIONS(C)                                                              \
  OPSPEC_THRUST(C, log) OPSPEC_THRUST(C, sqrt) OPSPEC_THRUST(C, sin) OPSPEC_THRUST(C, cos)      \
  OPSPEC_THRUST(C, tan) OPSPEC_THRUST(C, sinh) OPSPEC_THRUST(C, cosh) OPSPEC_THRUST(C, tanh)

namespace phi::dtype {

// Paddle's are made only by a cast, and convert to both float and double.
template <int Digits>
struct Narrow : opspec::Bits16<Digits> {
  Narrow() = default;
  template <class T>
  explicit Narrow(const T& value) { this->assign(static_cast<float>(value)); }
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Narrow& operator=(T value) { return *this = Narrow(value); }
  operator float() const { return this->widened(); }
  operator double() const { return this->widened(); }
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  explicit operator T() const { return static_cast<T>(this->widened()); }
  OPSPEC_OPERATORS(Narrow)
};

using float16 = Narrow<10>;
using bfloat16 = Narrow<7>;
inline float16 raw_uint16_to_float16(uint16_t bits) { return opspec::raw<float16>(bits); }
inline bfloat16 raw_uint16_to_bfloat16(uint16_t bits) { return opspec::raw<bfloat16>(bits); }
template <int Digits> bool isnan(Narrow<Digits> a) { return std::isnan(a.widened()); }
template <int Digits> bool isinf(Narrow<Digits> a) { return std::isinf(a.widened()); }
template <int Digits> bool isfinite(Narrow<Digits> a) { return std::isfinite(a.widened()); }
template <int Digits> Narrow<Digits> abs(Narrow<Digits> a) { return opspec::raw<Narrow<Digits>>(a.x & 0x7fff); }

// Its parts are members, and it is ordered by its real part.
template <class T>
struct complex {
  using value_type = T;
  T real, imag;
  complex() = default;
  constexpr complex(T real, T imag) : real(real), imag(imag) {}
  template <class U, class = std::enable_if_t<std::is_arithmetic_v<U>>>
  constexpr complex(U value) : real(value), imag(0) {}
  template <class U> complex(std::complex<U> value) : real(value.real()), imag(value.imag()) {}
  template <class U> explicit complex(complex<U> value) : real(value.real), imag(value.imag) {}
  explicit operator std::complex<T>() const { return {real, imag}; }
  explicit operator bool() const { return real || imag; }
  template <class U, class = std::enable_if_t<std::is_arithmetic_v<U>>>
  explicit operator U() const { return static_cast<U>(real); }
  friend complex operator-(complex a) { return {-a.real, -a.imag}; }
  OPSPEC_COMPLEX(+, a + b) OPSPEC_COMPLEX(-, a - b)
  OPSPEC_COMPLEX(*, opspec::product(a, b)) OPSPEC_COMPLEX(/, opspec::quotient(a, b))
  friend bool operator==(complex a, complex b) { return a.real == b.real && a.imag == b.imag; }
  friend bool operator!=(complex a, complex b) { return !(a == b); }
  friend bool operator<(complex a, complex b) { return a.real < b.real; }
  friend bool operator<=(complex a, complex b) { return a.real <= b.real; }
  friend bool operator>(complex a, complex b) { return a.real > b.real; }
  friend bool operator>=(complex a, complex b) { return a.real >= b.real; }
};

template <class T> bool isnan(complex<T> a) { return std::isnan(a.real) || std::isnan(a.imag); }
template <class T> bool isinf(complex<T> a) { return std::isinf(a.real) || std::isinf(a.imag); }
// As in Paddle, one finite part is enough.
template <class T> bool isfinite(complex<T> a) { return std::isfinite(a.real) || std::isfinite(a.imag); }
template <class T> T abs(complex<T> a) { return std::hypot(a.real, a.imag); }
template <class T> T arg(complex<T> a) { return std::atan2(a.imag, a.real); }
template <class T> complex<T> conj(complex<T> a) { return {a.real, -a.imag}; }
template <class T> complex<T> exp(complex<T> a) { return std::exp(std::complex<T>(a)); }
OPSPEC_THRUST_FUNCTIONS(complex)

template <class T> struct MPTypeTrait { using Type = T; };
template <int Digits> struct MPTypeTrait<Narrow<Digits>> { using Type = float; };

}  // namespace phi::dtype

namespace phi {
using dtype::bfloat16;
using dtype::float16;
using complex64 = dtype::complex<float>;
using complex128 = dtype::complex<double>;
template <class T, size_t N> using Array = std::array<T, N>;
namespace funcs {}
}  // namespace phi

// What surrounds Paddle's activation functors, unless that was pasted too. A paste may lack their namespace.
#ifndef OPSPEC_PASTED_ActBwdOpFwdDeps
namespace phi::funcs {
enum ActBwdOpFwdDeps { kNoDeps, kDepX, kDepOut };
}
using phi::funcs::ActBwdOpFwdDeps, phi::funcs::kNoDeps, phi::funcs::kDepX, phi::funcs::kDepOut;
#endif

#ifndef OPSPEC_PASTED_BaseActivationFunctor
namespace phi::funcs {
template <class T, class Attribute = float>
struct BaseActivationFunctor {
  using ELEMENT_TYPE = T;
  using AttrPair = std::vector<std::pair<const char*, Attribute*>>;
  AttrPair GetAttrs() { return {}; }
};
}  // namespace phi::funcs
using phi::funcs::BaseActivationFunctor;
#endif

#ifndef OPSPEC_PASTED_ComplexType
namespace phi::funcs {
template <class T> using ComplexType = dtype::complex<T>;
}
using phi::funcs::ComplexType;
#endif

namespace c10 {

// torch's convert to and from float by themselves.
template <int Digits>
struct Narrow : opspec::Bits16<Digits> {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }
  Narrow() = default;
  Narrow(float value) { this->assign(value); }
  Narrow(uint16_t bits, from_bits_t) { this->x = bits; }
  operator float() const { return this->widened(); }
  friend Narrow operator-(Narrow a) { return -a.widened(); }
  OPSPEC_MIXED(Narrow, +) OPSPEC_MIXED(Narrow, -) OPSPEC_MIXED(Narrow, *) OPSPEC_MIXED(Narrow, /)
};

using Half = Narrow<10>;
using BFloat16 = Narrow<7>;

template <class T>
struct complex : std::complex<T> {
  using std::complex<T>::complex;
  complex(std::complex<T> value = {}) : std::complex<T>(value) {}
  friend complex operator-(complex a) { return {-a.real(), -a.imag()}; }
  OPSPEC_COMPLEX(+, a + b) OPSPEC_COMPLEX(-, a - b) OPSPEC_COMPLEX(*, opspec::product(a, b))
  OPSPEC_COMPLEX(/, b == T(0) ? a / T(0) : opspec::quotient(a, b))
  OPSPEC_WITH_REAL(+) OPSPEC_WITH_REAL(-) OPSPEC_WITH_REAL(*) OPSPEC_WITH_REAL(/)
  friend complex operator+(T a, complex b) { return b + a; }
  friend complex operator-(T a, complex b) { return -b + a; }
  friend complex operator*(T a, complex b) { return b * a; }
  friend complex operator/(T a, complex b) { return complex(a) / b; }
};

}  // namespace c10

namespace at {
using c10::BFloat16;
using c10::Half;
template <class T>
using opmath_type = std::conditional_t<std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>, float, T>;
namespace native {}
}  // namespace at

namespace std {
using phi::dtype::abs;
using phi::dtype::isfinite;
using phi::dtype::isinf;
using phi::dtype::isnan;
template <int Digits> struct is_floating_point<phi::dtype::Narrow<Digits>> : true_type {};
template <int Digits> struct is_signed<phi::dtype::Narrow<Digits>> : true_type {};
template <int Digits> struct numeric_limits<phi::dtype::Narrow<Digits>> : opspec::Limits16<phi::dtype::Narrow<Digits>, Digits> {};
template <int Digits> struct numeric_limits<c10::Narrow<Digits>> : opspec::Limits16<c10::Narrow<Digits>, Digits> {};

// These give torch's type, where the standard ones would give std::complex and so change the operations after them.
#define OPSPEC_OF_COMPLEX(name) \
  template <class T> c10::complex<T> name(c10::complex<T> a) { return name(complex<T>(a)); }
OPSPEC_OF_COMPLEX(conj) OPSPEC_OF_COMPLEX(exp)
OPSPEC_THRUST_FUNCTIONS(c10::complex)

// With c10/util/BFloat16-math.h, these round their results to 16 bits.
#ifdef OPSPEC_NARROW_MATH
#define OPSPEC_NARROW(name) \
  template <int Digits> c10::Narrow<Digits> name(c10::Narrow<Digits> a) { return name(a.widened()); }
OPSPEC_NARROW(abs) OPSPEC_NARROW(acos) OPSPEC_NARROW(asin) OPSPEC_NARROW(atan) OPSPEC_NARROW(atanh)
OPSPEC_NARROW(ceil) OPSPEC_NARROW(cos) OPSPEC_NARROW(cosh) OPSPEC_NARROW(erf) OPSPEC_NARROW(erfc) OPSPEC_NARROW(exp)
OPSPEC_NARROW(expm1) OPSPEC_NARROW(floor) OPSPEC_NARROW(lgamma) OPSPEC_NARROW(log) OPSPEC_NARROW(log10)
OPSPEC_NARROW(log1p) OPSPEC_NARROW(log2) OPSPEC_NARROW(nearbyint) OPSPEC_NARROW(sin) OPSPEC_NARROW(sinh)
OPSPEC_NARROW(sqrt) OPSPEC_NARROW(tan) OPSPEC_NARROW(tanh) OPSPEC_NARROW(trunc)
template <int Digits> c10::Narrow<Digits> pow(c10::Narrow<Digits> a, double b) { return pow(a.widened(), b); }
template <int Digits> c10::Narrow<Digits> pow(c10::Narrow<Digits> a, c10::Narrow<Digits> b) { return powf(a, b); }
template <int Digits> c10::Narrow<Digits> fmod(c10::Narrow<Digits> a, c10::Narrow<Digits> b) { return fmodf(a, b); }
template <int Digits> void nextafter(c10::Narrow<Digits>, c10::Narrow<Digits>) = delete;
#endif
}  // namespace std

// Sets an attribute. A specialisation for some dtype may not have it.
#define OPSPEC_SET(functor, member, value) \
  opspec::if_possible(functor, [&](auto& f) -> decltype(void(f.member)) { f.member = decltype(f.member)(value); }, 0)

namespace opspec {

template <class Functor, class Step>
auto if_possible(Functor& functor, Step step, int) -> decltype(step(functor)) { step(functor); }
template <class Functor, class Step>
void if_possible(Functor&, Step, long) {}

template <class T, class Carrier>
T from(Carrier value) {
  if constexpr (std::is_integral_v<Carrier> && std::is_class_v<T>) return raw<T>(value);
  else return value;
}

// A result of another type would mean that the operands were converted, and so that the functor lacks their dtype.
template <class Carrier, class T, class Given>
Carrier to(Given value) {
  static_assert(std::is_same_v<T, Given> || (std::is_integral_v<T> && std::is_integral_v<Given>) ||
                    std::is_base_of_v<Given, T>,
                "the functor returns another type");
  if constexpr (std::is_integral_v<Carrier> && std::is_class_v<T>) return value.x;
  else return static_cast<Carrier>(value);
}

// One operand's gradient, from a functor that may return all of them.
template <int Operand, bool MustGiveAll, class T>
T share(T only) {
  static_assert(!MustGiveAll, "the functor returns one gradient. Say whose it is, as in OP_grad_x=NAME");
  return only;
}
template <int Operand, bool, class T, size_t N>
T share(std::array<T, N> all) { return std::get<Operand>(all); }

}  // namespace opspec
