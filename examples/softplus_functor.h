// A softplus in the manner of Paddle's activation functors. Its sum is a float, which loses a small exp(x).
//
//     opspec check --cpp examples/softplus_functor.h --functor softplus=Softplus --functor softplus_grad=SoftplusGrad
namespace phi::funcs {

template <typename T>
struct WithThreshold : public BaseActivationFunctor<T> {
  using Wide = typename phi::dtype::MPTypeTrait<T>::Type;
  float beta;
  float threshold;

  typename BaseActivationFunctor<T>::AttrPair GetAttrs() { return {{"beta", &beta}, {"threshold", &threshold}}; }
};

template <typename T>
struct Softplus : public WithThreshold<T> {
  __device__ __forceinline__ T operator()(const T value) const {
    const auto scaled = static_cast<typename WithThreshold<T>::Wide>(value) * this->beta;
    return scaled > this->threshold ? value : static_cast<T>(log(1 + exp(scaled)) / this->beta);
  }
};

template <typename T>
struct SoftplusGrad : public WithThreshold<T> {
  __device__ __forceinline__ T operator()(const T above, const T value) const {
    const auto scaled = static_cast<typename WithThreshold<T>::Wide>(value) * this->beta;
    const auto power = exp(scaled);
    if (scaled > this->threshold) return above;
    return static_cast<T>(static_cast<decltype(power)>(above) * (power / (1 + power)));
  }

  static constexpr ActBwdOpFwdDeps FwdDeps() { return ActBwdOpFwdDeps::kDepX; }
};

}  // namespace phi::funcs
