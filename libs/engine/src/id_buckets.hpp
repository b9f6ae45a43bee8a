#pragma once

#include <algorithm>
#include <bit>

#include "relight/engine/key_table.hpp"
#include "relight/engine/scan.hpp"

namespace relight::engine {

/// A view of zeroed memory as a hash table of ids. A hash picks a bucket of one cache line, and a
/// tag that tells its id from most others there. A full bucket overflows into the next.
class IdBuckets {
 public:
  /// The memory that has room for so many ids.
  static std::size_t bytes_for(std::size_t ids) {
    // A table that fits the processor's cache is kept emptier, since overflows are its main cost.
    const std::size_t buckets = std::max(ids / 9, std::min<std::size_t>(ids / 4, 1024));
    return std::bit_ceil(buckets + 2) * sizeof(Bucket);
  }

  /// One bucket's worth of `memory` is lost to alignment.
  explicit IdBuckets(const Buffer& memory)
      : first_(reinterpret_cast<Bucket*>(
            memory.data() + -reinterpret_cast<std::uintptr_t>(memory.data()) % sizeof(Bucket))),
        count_(memory.size() / sizeof(Bucket) - 1) {}

  struct Spot {
    /// The bucket at which a search starts.
    std::uint32_t home;
    /// The tag, four times over.
    std::uint32_t tags;
  };

  /// Only the high half of the hash is used.
  Spot spot(std::uint64_t hash) const {
    return {static_cast<std::uint32_t>((hash >> 32) * count_ >> 32),
            static_cast<std::uint8_t>(hash >> 32) * 0x01010101U};
  }
  [[gnu::always_inline]] void prefetch(Spot spot) const { engine::prefetch(first_ + spot.home); }

  /// Nearly always the id that was added at this spot, if one was. Otherwise it is another that
  /// was added, or zero. It does not branch.
  KeyId guess(Spot spot) const {
    const Bucket& bucket = first_[spot.home];
    return bucket.ids[std::countr_zero(bucket.matches(spot.tags) | 1U << (Bucket::capacity - 1))];
  }

  /// The id for which `is_it(id)`, or `no_key`.
  template <class IsIt>
  KeyId find(Spot spot, IsIt is_it) const {
    for (std::size_t at = spot.home;; at = next(at)) {
      const Bucket& bucket = first_[at];
      for (unsigned left = bucket.matches(spot.tags) & ((1U << bucket.size) - 1); left != 0;
           left &= left - 1) {
        if (const KeyId id = bucket.ids[std::countr_zero(left)]; is_it(id)) return id;
      }
      if (bucket.size < Bucket::capacity) return no_key;
    }
  }

  void add(Spot spot, KeyId id) const {
    std::size_t at = spot.home;
    while (first_[at].size == Bucket::capacity) at = next(at);
    Bucket& bucket = first_[at];
    const std::uint32_t place = bucket.size++;
    bucket.ids[place] = id;
    bucket.tags[place] = static_cast<std::uint8_t>(spot.tags);
  }

 private:
  struct Bucket {
    static constexpr std::uint32_t capacity = 12;

    std::uint8_t tags[capacity];
    std::uint32_t size;
    KeyId ids[capacity];

    /// A bit for each tag that is the wanted one. Those past `size` are arbitrary.
    unsigned matches(std::uint32_t wanted) const {
      using Words = std::uint32_t __attribute__((vector_size(16)));
      const auto all = std::bit_cast<Bytes16>(Words{wanted, wanted, wanted, wanted});
      const auto is_wanted = [&](Bytes16 bytes) { return bytes == all; };
      return static_cast<unsigned>(match_16(reinterpret_cast<const char*>(this), is_wanted));
    }
  };
  static_assert(sizeof(Bucket) == 64);

  std::size_t next(std::size_t at) const { return at + 1 == count_ ? 0 : at + 1; }

  Bucket* first_;
  std::size_t count_;
};

}  // namespace relight::engine
