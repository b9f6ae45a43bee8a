#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "relight/wire/codec.hpp"
#include "relight/wire/records_generated.h"

namespace relight::wire {

/// Rises only when a field changes its meaning; appending one needs no new version.
inline constexpr std::uint32_t record_version = 1;

template <class Record>
std::string encode_record(Record& record) {
  record.version = record_version;
  return encode_table(record);
}

/// Throws Malformed if the record is damaged, or comes from a later release.
template <class Record>
Record decode_record(std::string_view bytes) {
  auto record = decode_table<Record>(bytes);
  if (record.version == 0 || record.version > record_version) {
    throw Malformed("its format has the unknown version " + std::to_string(record.version));
  }
  return record;
}

}  // namespace relight::wire
