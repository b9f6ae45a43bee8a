#pragma once

#include <type_traits>
#include <utility>

namespace relight::engine {

template <class Signature>
class FunctionRef;

/// Refers to a function object, which must outlive it.
template <class R, class... Parameters>
class FunctionRef<R(Parameters...)> {
 public:
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, FunctionRef>)
  FunctionRef(F&& function)
      : function_(const_cast<void*>(static_cast<const void*>(&function))),
        call_([](void* erased, Parameters... arguments) -> R {
          return (*static_cast<std::remove_reference_t<F>*>(erased))(
              std::forward<Parameters>(arguments)...);
        }) {}

  R operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

 private:
  void* function_;
  R (*call_)(void*, Parameters...);
};

}  // namespace relight::engine
