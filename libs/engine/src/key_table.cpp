#include "relight/engine/key_table.hpp"

#include <algorithm>
#include <array>

namespace relight::engine {
namespace {

constexpr std::size_t inline_bytes = 11;
constexpr std::uint32_t long_mark = 0xffU << 24;
/// How many slots are fetched ahead of their use.
constexpr std::size_t lookahead = 64;

struct InlineMask {
  std::uint64_t low;
  std::uint32_t high;
};

constexpr auto inline_masks = [] {
  std::array<InlineMask, inline_bytes + 1> masks{};
  for (std::size_t size = 0; size < masks.size(); ++size) {
    masks[size].low = size >= 8 ? ~std::uint64_t{0} : (std::uint64_t{1} << 8 * size) - 1;
    masks[size].high = size <= 8 ? 0 : (1U << 8 * (size - 8)) - 1;
  }
  return masks;
}();

}  // namespace

/// A short key is its bytes, zeros, and its size plus one in the last byte of `high`. Any other has
/// its hash in `low` and `long_mark` in `high`. A free slot is all zeros.
struct KeyTable::Slot {
  std::uint64_t low;
  std::uint32_t high;
  KeyId id;

  static Slot of(std::string_view key, const KeyRules* rules) {
    if (rules != nullptr) return {mix(rules->hash(key)), long_mark, 0};
    if (key.size() > inline_bytes) return {hash_bytes(key), long_mark, 0};
    char padded[12];
    const char* bytes = key.data();
    if (!can_read_past(key, sizeof padded)) [[unlikely]] {
      std::fill(copy_bytes(padded, key), std::end(padded), 0);
      bytes = padded;
    }
    Slot slot{};
    std::memcpy(&slot.low, bytes, 8);
    std::memcpy(&slot.high, bytes + 8, 4);
    const InlineMask& mask = inline_masks[key.size()];
    slot.low &= mask.low;
    slot.high = (slot.high & mask.high) | static_cast<std::uint32_t>(key.size() + 1) << 24;
    return slot;
  }

  std::size_t home(unsigned bits) const {
    const __uint128_t product =
        static_cast<__uint128_t>(low + high * 0xd6e8feb86659fd93) * 0x9e3779b97f4a7c15;
    const auto folded = static_cast<std::uint64_t>(product >> 64 ^ product);
    return folded * 0xbf58476d1ce4e5b9 >> (64 - bits);
  }
};

void KeyTable::intern(std::span<const Entry> entries, KeyId* ids) {
  for (; !entries.empty(); ids += lookahead) {
    const std::size_t count = std::min(entries.size(), lookahead);
    while (must_grow(count)) grow();
    Slot* const slots = slots_.array<Slot>().data();
    const unsigned bits = slot_bits_;
    const KeyRules* const rules = rules_;
    const std::size_t last = (std::size_t{1} << bits) - 1;

    Slot probes[lookahead];
    for (std::size_t i = 0; i < count; ++i) {
      Slot probe = Slot::of(entries[i].key, rules);
      probe.id = static_cast<KeyId>(probe.home(bits));
      __builtin_prefetch(&slots[probe.id]);
      probes[i] = probe;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Slot& probe = probes[i];
      for (std::size_t at = probe.id;; at = (at + 1) & last) {
        Slot& slot = slots[at];
        if (((slot.low ^ probe.low) | (slot.high ^ probe.high)) == 0) [[likely]] {
          if (probe.high == long_mark && !is_long_key(slot.id, entries[i].key)) continue;
        } else if (slot.high == 0) {
          add(slot, probe, entries[i].key);
        } else {
          continue;
        }
        ids[i] = slot.id;
        break;
      }
    }
    entries = entries.subspan(count);
  }
}

void KeyTable::add(Slot& slot, const Slot& probe, std::string_view key) {
  slot = {probe.low, probe.high, size_++};
  Slot& stored = *keys_.extend_array<Slot>(1);
  stored = slot;
  if (probe.high != long_mark) return;
  check_record_size(key.size());
  stored.low = long_keys_.size();
  stored.id = static_cast<KeyId>(key.size());
  long_keys_.append(key);
}

std::string_view KeyTable::key(KeyId id) const {
  const Slot& stored = keys_.array<Slot>()[id];
  if (stored.high == long_mark) return {long_keys_.data() + stored.low, stored.id};
  return {reinterpret_cast<const char*>(&stored), (stored.high >> 24) - 1};
}

bool KeyTable::is_long_key(KeyId id, std::string_view other) const {
  return key(id) == other || (rules_ != nullptr && rules_->equal(key(id), other));
}

bool KeyTable::must_grow(std::size_t more) const {
  // A table that fits the cache is kept emptier, since collisions are then its main cost.
  return (size_ + more) * (slot_bits_ < 14 ? 4 : 2) > slots_.size() / sizeof(Slot);
}

void KeyTable::grow() {
  slot_bits_ = std::max(slot_bits_ + (slot_bits_ < 16 ? 2 : 1), 6U);
  const Buffer old = std::exchange(slots_, Buffer::zeroed(sizeof(Slot) << slot_bits_));
  const std::span<Slot> slots = slots_.array<Slot>();
  // Homes are the high bits of a hash, so this writes almost in sequence.
  for (const Slot& slot : old.array<Slot>()) {
    if (slot.high == 0) continue;
    std::size_t at = slot.home(slot_bits_);
    while (slots[at].high != 0) at = (at + 1) & (slots.size() - 1);
    slots[at] = slot;
  }
}

std::size_t KeyTable::bytes(std::size_t more) const {
  return slots_.size() * (must_grow(more) ? 3 : 1) + keys_.size() + long_keys_.size();
}

}  // namespace relight::engine
