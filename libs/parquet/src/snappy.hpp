#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace relight::parquet {

/// decompress_snappy() may overwrite this many bytes after the end of its output.
inline constexpr std::size_t snappy_slack = 16;

/// Removes the decompressed size from the start of a block in snappy's raw format. Nothing if the
/// block cannot have that size.
std::optional<std::size_t> take_snappy_size(std::span<const std::uint8_t>& block);

/// Decompresses the rest of the block. False if it is damaged, or does not give exactly
/// `out.size()` bytes.
///
/// A page of numbers is a run of elements of a few bytes each, in an order that the processor
/// cannot predict. This decodes those without a branch, which the snappy in Arrow's packages does
/// not.
bool decompress_snappy(std::span<const std::uint8_t> in, std::span<std::uint8_t> out);

}  // namespace relight::parquet
