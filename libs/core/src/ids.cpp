#include "relight/core/ids.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/hash.hpp"

namespace relight {

std::size_t hash_value(const NodeKey& key) { return mix(key.app + key.node); }

std::size_t hash_value(const BlockId& id) {
  return mix(id.app + (std::uint64_t{id.node} << 32 | id.partition));
}

std::size_t hash_value(const BlobId& id) { return id.low; }

std::size_t hash_value(const Read& read) {
  return mix(read.digest + (std::uint64_t{read.node} << 32 | read.partition));
}

std::uint64_t random_id() {
  std::uint64_t id = 0;
  while (id == 0) {
    if (getentropy(&id, sizeof id) != 0) throw_errno("cannot draw a random id");
  }
  return id;
}

std::string to_hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string to_hex(const BlobId& id) { return to_hex(id.high) + to_hex(id.low); }

const char* version() { return RELIGHT_VERSION; }

}  // namespace relight
