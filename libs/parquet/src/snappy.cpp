#include "snappy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace relight::parquet {
namespace {

/// The short elements, which are copied in one step of this many bytes.
constexpr std::size_t step_bytes = 16;

/// The most that a short literal and a short repeat take together.
constexpr std::size_t lookahead_bytes = 1 + step_bytes + 3;

/// What the first byte of an element says. Its low two bits are zero for a literal, whose bytes
/// follow. Otherwise it repeats earlier output, and an offset of one, two or four bytes follows.
struct alignas(8) Tag {
  /// Picks a short repeat's offset from the next two bytes. It is zero for any other element.
  std::uint16_t offset_mask;
  std::uint16_t offset_high;
  /// Past 60, a literal's length is in the next `length - 60` bytes.
  std::uint8_t length;
};

constexpr auto tags = [] {
  std::array<Tag, 256> all{};
  for (unsigned byte = 0; byte < all.size(); ++byte) {
    Tag& tag = all[byte];
    const unsigned kind = byte % 4;
    tag.length = kind == 1 ? byte / 4 % 8 + 4 : byte / 4 + 1;
    tag.offset_high = kind == 1 ? byte >> 5 << 8 : 0;
    const bool is_short = kind != 3 && tag.length <= step_bytes;
    tag.offset_mask = is_short ? (1U << 8 * kind) - 1 : 0;
  }
  return all;
}();

/// The two ranges may overlap.
void copy_step(std::uint8_t* to, const std::uint8_t* from) {
  std::array<std::uint8_t, step_bytes> bytes;
  std::memcpy(bytes.data(), from, step_bytes);
  std::memcpy(to, bytes.data(), step_bytes);
}

class SnappyDecoder {
 public:
  SnappyDecoder(std::span<const std::uint8_t> in, std::span<std::uint8_t> out)
      : in_(in.data()),
        in_end_(in_ + in.size()),
        out_begin_(out.data()),
        out_(out_begin_),
        out_end_(out_ + out.size()) {}

  bool run() {
    while (true) {
      take_short_elements();
      if (in_ == in_end_) return out_ == out_end_;
      if (!take_element()) return false;
    }
  }

 private:
  std::size_t unread() const { return in_end_ - in_; }
  std::size_t room() const { return out_end_ - out_; }

  /// Stops at an element that is long, overlaps its own output or is damaged, and near the ends.
  void take_short_elements() {
    if (unread() <= lookahead_bytes) return;
    // Copies of the members stay in registers, though bytes are written.
    const std::uint8_t* in = in_;
    std::uint8_t* out = out_;
    const std::uint8_t* const in_limit = in_end_ - lookahead_bytes;
    const std::uint8_t* const out_end = out_end_;
    const std::uint8_t* const out_begin = out_begin_;
    while (in < in_limit && out_end - out >= 2 * std::ptrdiff_t{step_bytes}) {
      // Each turn takes a literal, which may be absent, and then a repeat.
      const std::size_t first = *in;
      // All ones for a short literal. The compiler would make a branch of `?:`.
      const std::size_t is_literal = -std::size_t{(first & 0xc3) == 0};
      copy_step(out, in + 1);
      out += (first / 4 + 1) & is_literal;
      in += (first / 4 + 2) & is_literal;

      const std::size_t byte = *in;
      const Tag& tag = tags[byte];
      std::uint16_t next = 0;
      std::memcpy(&next, in + 1, sizeof next);
      const std::size_t offset = (next & tag.offset_mask) | tag.offset_high;
      if (offset < tag.length || offset > static_cast<std::size_t>(out - out_begin)) [[unlikely]]
        break;
      copy_step(out, out - offset);
      out += tag.length;
      in += 1 + byte % 4;
    }
    in_ = in;
    out_ = out;
  }

  bool take_element() {
    const std::uint8_t byte = *in_++;
    const Tag& tag = tags[byte];
    const bool is_literal = byte % 4 == 0;
    const std::size_t extra = is_literal ? std::max(tag.length - 60, 0) : 1 << (byte % 4 - 1);
    if (extra > unread()) return false;
    std::size_t number = 0;
    for (std::size_t at = 0; at < extra; ++at) number |= std::size_t{*in_++} << 8 * at;
    if (!is_literal) return repeat(number | tag.offset_high, tag.length);
    const std::size_t length = extra > 0 ? number + 1 : tag.length;
    if (length > unread() || length > room()) return false;
    out_ = std::copy_n(in_, length, out_);
    in_ += length;
    return true;
  }

  bool repeat(std::size_t offset, std::size_t length) {
    if (offset == 0 || offset > static_cast<std::size_t>(out_ - out_begin_) || length > room())
      return false;
    const std::uint8_t* from = out_ - offset;
    std::uint8_t* to = out_;
    out_ += length;
    // A pattern that is shorter than a step doubles with each copy.
    for (; to < out_ && to < from + step_bytes; to += to - from) copy_step(to, from);
    for (; to < out_; to += step_bytes, from += step_bytes) copy_step(to, from);
    return true;
  }

  const std::uint8_t* in_;
  const std::uint8_t* const in_end_;
  std::uint8_t* const out_begin_;
  std::uint8_t* out_;
  std::uint8_t* const out_end_;
};

}  // namespace

std::optional<std::size_t> take_snappy_size(std::span<const std::uint8_t>& block) {
  // Three bytes give at most 64.
  const std::size_t most = block.size() / 3 * 64 + 64;
  std::size_t size = 0;
  for (int shift = 0; shift < 32 && !block.empty(); shift += 7) {
    const std::uint8_t byte = block.front();
    block = block.subspan(1);
    size |= std::size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return size <= most ? std::optional(size) : std::nullopt;
  }
  return std::nullopt;
}

bool decompress_snappy(std::span<const std::uint8_t> in, std::span<std::uint8_t> out) {
  return SnappyDecoder(in, out).run();
}

}  // namespace relight::parquet
