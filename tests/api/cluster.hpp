#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <relight/relight.hpp>

namespace relight::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::ThrowsMessage;
using ::testing::UnorderedElementsAre;
using Number = std::int64_t;

inline Context& context() {
  static Context shared([] {
    Settings settings = Settings::from_environment();
    settings.slots = 2;
    return settings;
  }());
  return shared;
}

template <class T>
auto sorted(const Dataset<T>& dataset) {
  auto records = dataset.collect();
  std::sort(records.begin(), records.end(), Ascending{});
  return records;
}

/// Text that is too long for a std::string to hold in itself.
inline std::string long_text(Number n) { return std::string(40, '.') + std::to_string(n); }

/// long_text() of 0 to `count` - 1, as views of bytes that are overwritten batch by batch.
inline Dataset<std::string_view> passing_views(Number count, int partitions) {
  return context().range(0, count, partitions).flat_map<std::string_view>([](Number n, auto emit) {
    emit(long_text(n));
  });
}

inline std::vector<std::string> long_texts(Number count) {
  std::vector<std::string> texts;
  texts.reserve(count);
  for (Number n = 0; n < count; ++n) texts.push_back(long_text(n));
  return texts;
}

}  // namespace relight::test
