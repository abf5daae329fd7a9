// Functors in the form that the review of Paddle's `copysign` saw: templates, with overloads for the 16-bit types.
//
//     opspec check --cpp examples/copysign_functor.h --functor copysign=CopySign --functor copysign_grad=CopySignGrad
#include "paddle/phi/common/bfloat16.h"
#include "paddle/phi/common/float16.h"

namespace phi::funcs {

template <typename T>
inline HOSTDEVICE T with_sign_of(const T& size, const T& sign) {
  return static_cast<T>(std::copysign(size, sign));
}

inline HOSTDEVICE dtype::float16 with_sign_of(dtype::float16 size, dtype::float16 sign) {
  return dtype::raw_uint16_to_float16((size.x & 0x7fff) | (sign.x & 0x8000));
}

inline HOSTDEVICE dtype::bfloat16 with_sign_of(dtype::bfloat16 size, dtype::bfloat16 sign) {
  return dtype::raw_uint16_to_bfloat16((size.x & 0x7fff) | (sign.x & 0x8000));
}

template <typename T>
struct CopySign {
  inline HOSTDEVICE T operator()(const T x, const T y) const { return with_sign_of(x, y); }
};

// Both gradients at once. The quotient is ±1 for a finite x, and NaN for an infinite one.
template <typename InT, typename OutT>
struct CopySignGrad {
  inline HOSTDEVICE phi::Array<OutT, 2> operator()(const InT x, const InT y, const InT dout) const {
    const OutT zero = static_cast<OutT>(0);
    return {x == zero ? zero : static_cast<OutT>(dout * (with_sign_of(x, y) / x)), zero};
  }
};

}  // namespace phi::funcs
