// How long views last: as a function's result, in a running value, and in the driver.

#include <fstream>

#include <sys/mman.h>

#include "cluster.hpp"

namespace relight::test {
namespace {

/// A view that counts how often its process has encoded one.
struct CountedView {
  std::string_view text;

  static inline Number encodings = 0;
};

}  // namespace
}  // namespace relight::test

template <>
struct relight::Codec<relight::test::CountedView> {
  static std::string_view encode(const test::CountedView& view) {
    ++test::CountedView::encodings;
    return view.text;
  }
  static test::CountedView decode(std::string_view text) { return {text}; }
};

namespace relight::test {
namespace {

using Views = std::vector<std::string_view>;

struct Note {
  Number id;
  std::string_view text;
};

/// How often each view is encoded, on average, as `fold` gathers text that passes.
template <class Text, class Fold>
Number encodings_per_view(Fold fold) {
  constexpr Number count = 5000;
  engine::Held<std::vector<CountedView>> all(std::in_place, std::vector<CountedView>());
  CountedView::encodings = 0;
  for (Number n = 0; n < count; ++n) {
    std::string passing = std::to_string(n);
    Text text = passing;
    detail::fold_into(fold, all, text);
    passing.assign(passing.size(), '?');
  }
  for (Number n = 0; n < count; ++n) EXPECT_EQ(all.get().at(n).text, std::to_string(n));
  return CountedView::encodings / count;
}

std::uint64_t own_heap_bytes() {
  std::ifstream status("/proc/self/status");
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kibibytes;
  }
  return kibibytes * KiB;
}

TEST(Views, OfAStringThatAGenericFoldTakesByValueAreCopiedInTime) {
  const auto gather = [](auto all, auto word) {
    all.push_back(word);
    return all;
  };
  engine::Held<Views> all(std::in_place, Views());
  std::vector<std::string> expected;
  for (int n = 0; n < 50; ++n) {
    std::string word = expected.emplace_back(std::string(40, '.') + std::to_string(n));
    detail::fold_into(gather, all, word);
  }
  EXPECT_THAT(all.get(), testing::ElementsAreArray(expected));
}

TEST(Views, AreFoldedIntoAContainerInLinearTime) {
  using All = std::vector<CountedView>;
  const auto in_place = [](All& all, std::string_view text) { all.push_back({text}); };
  const auto returned = [](All all, const std::string& text) {
    all.push_back({text});
    return all;
  };
  // Copying the container for each would make it thousands.
  EXPECT_LT(encodings_per_view<std::string_view>(in_place), 50);
  EXPECT_LT(encodings_per_view<std::string>(in_place), 50);
  EXPECT_LT(encodings_per_view<std::string_view>(returned), 50);
}

TEST(Views, LastInTheContainerOfEachKey) {
  const auto append = [](Views& all, std::string_view text) { all.push_back(text); };
  const auto extend = [](Views& all, const Views& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  const auto keyed = passing_views(20'000, 7).key_by([](std::string_view) { return 0; });
  EXPECT_EQ(keyed.aggregate_by_key(Views(), append, extend).values().first(), long_texts(20'000));
}

TEST(Views, InARunningValueDoNotKeepWhatItHasDropped) {
  engine::Held<Views> last(std::in_place, Views(100, "first"));
  const auto replace = [](Views& all, std::string_view text) { all.back() = text; };
  for (Number n = 0; n < 10'000; ++n) {
    std::string text = long_text(n);
    detail::fold_into(replace, last, text);
    ASSERT_LT(last.heap(), 10'000U);
  }
  EXPECT_EQ(last.get().back(), long_text(9999));
}

TEST(Views, OfCollectedStructsLastWithoutFillingTheHeap) {
  constexpr std::size_t size = 64 * KiB;
  const auto make = [](Number n, auto& emit) { emit(Note{n, std::string(size, 'a' + n % 26)}); };
  const auto notes = context().range(0, 2048, 64).flat_map<Note>(make);
  EXPECT_EQ(notes.first().text.data(), notes.first().text.data());

  [[maybe_unused]] const std::uint64_t before = own_heap_bytes();
  std::vector<Note> kept;
  for (const Note& note : notes.to_local_iterator()) kept.push_back(note);
  ASSERT_EQ(kept.size(), 2048U);
  for (const Note& note : kept) ASSERT_EQ(note.text, std::string(size, 'a' + note.id % 26));
#ifndef __SANITIZE_ADDRESS__  // It holds on to what is freed.
  EXPECT_LT(own_heap_bytes(), before + kept.size() * size / 2);
#endif
}

TEST(Views, OfStructsThatAreCollectedOwnedLastAsLongAsTheResult) {
  const auto make = [](Number n, auto& emit) { emit(Note{n, long_text(n)}); };
  const auto notes = context().range(0, 50, 7).flat_map<Note>(make);
  auto first = notes.collect_owned();
  const auto kept = std::move(first);
  ASSERT_EQ(kept.size(), 50U);
  for (const Note& note : kept) EXPECT_EQ(note.text, long_text(note.id));
  EXPECT_NE(notes.collect_owned()[0].text.data(), kept[0].text.data()) << "they share bytes";
}

auto dangles() { return ThrowsMessage<JobError>(HasSubstr("the view dangles")); }

TEST(Views, OfALocalVariableAreRefused) {
  // Short text lies in the function's frame, and longer text in blocks of many sizes.
  for (const std::size_t size : {3, 20, 200, 900}) {
    const auto sizes = context().parallelize({size, size}, 1);
    const auto words_of_local = [](std::size_t size) {
      const std::string line(size, 'a');
      return words(std::string_view(line));
    };
    const auto field_of_local = [](std::size_t size) {
      // Concatenation would double the block's size, and past a kilobyte it may be missed.
      std::string line(size, 'b');
      line[1] = ',';
      return Note{0, split<2>(line, ',')[1]};
    };
    EXPECT_THAT([&] { sizes.flat_map(words_of_local).count(); }, dangles()) << size;
    EXPECT_THAT([&] { sizes.map(field_of_local).count(); }, dangles()) << size;
  }
  const auto split_rarely = [](Number n) {
    const std::string line(5000, 'a');
    return n == 9876 ? split(line, ',') : split("a,b", ',');
  };
  EXPECT_THAT([&] { context().range(0, 10'000, 1).flat_map(split_rarely).count(); }, dangles());
  const auto joined = [](std::string_view a, std::string_view b) {
    const std::string both = std::string(a) + std::string(b);
    return std::string_view(both);
  };
  EXPECT_THAT([&] { passing_views(3, 1).reduce(joined); }, dangles());
}

TEST(Views, OfArgumentsValuesAndLiteralsAreNotRefused) {
  const auto views = [](const std::string& record, const std::string& value) {
    return std::vector<std::string_view>{record, value, "literal", {}};
  };
  const auto of_value = [](Records<std::string>&, const std::string& value) {
    return words(value);
  };
  const auto texts = context().parallelize({"record"}, 1);
  EXPECT_THAT(texts.flat_map(views, "value").collect(),
              ElementsAre("record", "value", "literal", ""));
  EXPECT_THAT(texts.map(views, "value").first(), ElementsAre("record", "value", "literal", ""));
  EXPECT_THAT(texts.map_partitions(of_value, "a b").collect(), ElementsAre("a", "b"));
}

TEST(Views, OfATemporaryStringKeepIt) {
  const auto doubled = [](const std::string& line) { return words(line + ' ' + line); };
  EXPECT_THAT(passing_views(1, 1).flat_map(doubled).collect(),
              ElementsAre(long_text(0), long_text(0)));
  EXPECT_THAT(context().parallelize({"a b"}).flat_map(words).collect(), ElementsAre("a", "b"));
  std::string seen;
  for (const std::string_view field : split(long_text(1) + ",b", ',')) seen += field;
  EXPECT_EQ(seen, long_text(1) + 'b');
  const auto [first, second] = split<2>(long_text(2) + ",b", ',');
  EXPECT_EQ(first, long_text(2));
}

TEST(Views, AreNeverReadOutsideTheirBytes) {
  constexpr std::size_t page = 64 * KiB;
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  for (std::size_t i = 0; i < page; ++i) pages[page + i] = static_cast<char>('1' + i % 9);
  for (std::size_t size = 1; size < 140; ++size) {
    for (const char* const start : {pages + page, pages + 2 * page - size}) {
      const std::string_view text(start, size);
      EXPECT_EQ(*words(text).begin(), text);
      EXPECT_EQ(std::ranges::distance(split(text, '5')), std::ranges::count(text, '5') + 1);
      engine::KeyTable table;
      engine::KeyId id = 0;
      table.intern(std::array{engine::Entry{text, {}}}, &id);
      EXPECT_EQ(table.key(id), text);
      if (size > 18) continue;
      EXPECT_EQ(parse<Number>(text), std::stoll(std::string(text)));
      EXPECT_EQ(parse<double>(text), std::stod(std::string(text)));
      if (size > 12) continue;
      const engine::ShortBytes loaded = engine::load_short(text);
      EXPECT_EQ(std::string(reinterpret_cast<const char*>(&loaded), 12),
                std::string(text) + std::string(12 - size, '\0'));
    }
  }
  munmap(pages, 3 * page);
}

TEST(Values, AreReadByAnyKindOfLoop) {
  static_assert(std::ranges::forward_range<Values<int>>);
  static_assert(std::ranges::forward_range<Values<std::string>>);
  const auto pairs = context().parallelize<std::pair<int, int>>({{1, 2}, {1, 7}, {1, 3}}, 2);
  const auto summary = [](const Values<int>& values) {
    const auto& most = *std::max_element(values.begin(), values.end());
    auto next = values.begin();
    const auto& first = *next;  // It keeps its value when the iterator moves on.
    int sum = 0;
    while (++next != values.end()) sum += *next;
    sum += first;
    return std::pair(sum, most);
  };
  EXPECT_THAT(pairs.group_by_key().values().map(summary).first(), Pair(12, 7));

  const std::string bytes = engine::to_bytes(std::vector{std::pair(1, long_text(2))});
  std::string seen;
  for (auto& [n, text] : engine::from_bytes<Values<std::pair<int, std::string>>>(bytes)) {
    seen += text + std::to_string(n);
  }
  EXPECT_EQ(seen, long_text(21));
}

}  // namespace
}  // namespace relight::test
