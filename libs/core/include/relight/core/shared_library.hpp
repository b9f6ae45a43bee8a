#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include "relight/core/error.hpp"

namespace relight {

/// A library that few programs need, loaded when it is first used and never unloaded. Linking it
/// instead would slow the start of every process, and ship it with every program.
class SharedLibrary {
 public:
  /// `users` is such as "S3 paths", for the error if it is not installed.
  SharedLibrary(const char* name, const char* users)
      : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw Error(fmt::format("{} need {}: {}", users, name, dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

 private:
  void* handle_;
};

}  // namespace relight

/// Declares a member that points to the function `name` of the member `library`.
#define RELIGHT_IMPORT(name) decltype(&::name) name = library.find<decltype(::name)>(#name)
