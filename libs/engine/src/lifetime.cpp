#include "relight/engine/lifetime.hpp"

#include <array>
#include <mutex>

#include "relight/core/machine.hpp"

namespace relight::engine {

std::string_view keep_for_good(std::string_view bytes) {
  static std::mutex mutex;
  static std::array<std::string_view, 4096> recent;
  static auto* const arena = new Arena(lasting_heap_bytes, temporary_directory());
  std::string_view& kept = recent[hash_bytes(bytes) % recent.size()];
  const std::scoped_lock lock(mutex);
  if (kept != bytes) kept = arena->copy(bytes);
  return kept;
}

}  // namespace relight::engine
