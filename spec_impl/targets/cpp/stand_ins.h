// What a functor from Paddle or torch needs in order to compile alone, and what opspec calls it with.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#define HOSTDEVICE
#define HOST
#define DEVICE
#define UNUSED
#define C10_HOST_DEVICE
#define C10_DEVICE
#define C10_ALWAYS_INLINE inline
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define __host__
#define __device__
#define __forceinline__ inline
#define __ubsan_ignore_float_divide_by_zero__
#define __ubsan_ignore_undefined__
#define PADDLE_ENFORCE(condition, ...) ((condition) ? void() : throw 1)
#define PADDLE_ENFORCE_NE(a, b, ...) PADDLE_ENFORCE((a) != (b))
#define TORCH_CHECK(condition, ...) PADDLE_ENFORCE(condition)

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

// Each operation computes in float, and rounds its result.
#define OPSPEC_ARITHMETIC(T, op)                                                                \
  friend T operator op(T a, T b) { return T(a.widened() op b.widened()); }                      \
  friend T& operator op##=(T & a, T b) { return a = a op b; }
#define OPSPEC_COMPARISON(T, op) \
  friend bool operator op(T a, T b) { return a.widened() op b.widened(); }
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
}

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
  friend Narrow operator-(Narrow a) { return opspec::raw<Narrow>(a.x ^ 0x8000); }
  OPSPEC_ARITHMETIC(Narrow, +) OPSPEC_ARITHMETIC(Narrow, -) OPSPEC_ARITHMETIC(Narrow, *) OPSPEC_ARITHMETIC(Narrow, /)
  OPSPEC_COMPARISON(Narrow, ==) OPSPEC_COMPARISON(Narrow, !=) OPSPEC_COMPARISON(Narrow, <)
  OPSPEC_COMPARISON(Narrow, <=) OPSPEC_COMPARISON(Narrow, >) OPSPEC_COMPARISON(Narrow, >=)
};

using float16 = Narrow<10>;
using bfloat16 = Narrow<7>;
inline float16 raw_uint16_to_float16(uint16_t bits) { return opspec::raw<float16>(bits); }
inline bfloat16 raw_uint16_to_bfloat16(uint16_t bits) { return opspec::raw<bfloat16>(bits); }
template <int Digits> bool isnan(Narrow<Digits> a) { return std::isnan(a.widened()); }
template <int Digits> bool isinf(Narrow<Digits> a) { return std::isinf(a.widened()); }
template <int Digits> bool isfinite(Narrow<Digits> a) { return std::isfinite(a.widened()); }
template <int Digits> Narrow<Digits> abs(Narrow<Digits> a) { return opspec::raw<Narrow<Digits>>(a.x & 0x7fff); }

template <class T> struct MPTypeTrait { using Type = T; };
template <int Digits> struct MPTypeTrait<Narrow<Digits>> { using Type = float; };

}  // namespace phi::dtype

namespace phi {
using dtype::bfloat16;
using dtype::float16;
template <class T, size_t N> using Array = std::array<T, N>;
namespace funcs {}
}  // namespace phi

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
}  // namespace std

// A value that stands for a functor or for all the overloads of a function.
#define OPSPEC_CALLABLE(...) [](auto... a) -> decltype(__VA_ARGS__(a...)) { return __VA_ARGS__(a...); }

namespace opspec {

template <class T, class Carrier>
T from(Carrier value) {
  if constexpr (std::is_same_v<T, Carrier>) return value;
  else return raw<T>(value);
}

// A result of another type would mean that the operands were converted, and so that the functor lacks their dtype.
template <class Carrier, class T, class Given>
Carrier to(Given value) {
  static_assert(std::is_same_v<T, Given> || (std::is_integral_v<T> && std::is_integral_v<Given>),
                "the functor returns another type");
  if constexpr (std::is_same_v<T, Carrier>) return static_cast<Carrier>(value);
  else return value.x;
}

struct NoResult {
  template <class X, class... Others>
  X operator()(X x, Others...) const {
    static_assert(!sizeof(X), "the functor does not take the operands and dout. If it also takes the result, "
                              "give the result's functor too");
    return x;
  }
};

template <int Operand, class T> T share(T only) { return only; }
template <int Operand, class T, size_t N> T share(std::array<T, N> all) { return std::get<Operand>(all); }

template <int Operand, class Functor, class Result, class Dout, class... X>
auto gradient(Functor functor, Result result, Dout dout, X... x) {
  if constexpr (std::is_invocable_v<Functor, X..., Dout>) return share<Operand>(functor(x..., dout));
  else return share<Operand>(functor(x..., result(x...), dout));
}

}  // namespace opspec
