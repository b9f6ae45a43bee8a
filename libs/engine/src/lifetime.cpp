#include "relight/engine/lifetime.hpp"

#include <mutex>

namespace relight::engine {

std::string_view keep_for_good(std::string_view bytes) {
  static std::mutex mutex;
  static auto* const arena = new Arena;
  const std::scoped_lock lock(mutex);
  return arena->copy(bytes);
}

}  // namespace relight::engine
