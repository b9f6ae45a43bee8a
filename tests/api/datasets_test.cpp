#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "cluster.hpp"

namespace relight::test {
namespace {

struct Reading {
  std::string_view sensor;
  char grade;
  std::optional<double> value;
  std::vector<int> flags;

  bool operator==(const Reading&) const = default;
};

Number twice(Number n) { return 2 * n; }

TEST(Sources, CutRecordsIntoEvenContiguousPartitions) {
  EXPECT_THAT(context().range(3, 10, 3).glom().collect(),
              ElementsAre(ElementsAre(3, 4), ElementsAre(5, 6), ElementsAre(7, 8, 9)));
  EXPECT_THAT(context().parallelize({"a", "b"}, 3).glom().collect(),
              ElementsAre(IsEmpty(), ElementsAre("a"), ElementsAre("b")));
  EXPECT_EQ(context().range(5, 2).count(), 0);
  EXPECT_THAT(context().empty_dataset<int>().collect(), IsEmpty());
  EXPECT_THAT([] { context().range(0, 1, -1); }, ThrowsMessage<Error>(HasSubstr("not -1")));
}

TEST(Sources, ParallelizeLargeDataThroughBlobs) {
  const auto texts = long_texts(100'000);
  EXPECT_EQ(context().parallelize(texts, 7).collect(), texts);
}

TEST(Map, TakesFunctionsOfEveryForm) {
  const auto numbers = context().range(1, 4, 2);
  EXPECT_THAT(numbers.map(twice).map(std::negate<>{}).collect(), ElementsAre(-2, -4, -6));
  EXPECT_THAT(numbers
                  .map([&](auto n, int by,
                           const std::string& unit) { return std::to_string(n * by) + unit; },
                       10, "m")
                  .collect(),
              ElementsAre("10m", "20m", "30m"));
  EXPECT_THAT(numbers.key_by(twice).map([](Number key, Number n) { return key + n; }).collect(),
              ElementsAre(3, 6, 9));
  EXPECT_THAT(
      passing_views(2, 1).map([](const std::string& text) { return text.size(); }).collect(),
      ElementsAre(41, 41));
  EXPECT_THAT(numbers.filter(relight::bind(std::greater<>{}, 1)).collect(), ElementsAre(2, 3));
}

TEST(Map, CarriesStructsWithTheirViews) {
  const std::vector<Reading> readings{{"north", 'a', 1.5, {1, 2}}, {"south", 'b', {}, {}}};
  const auto dataset = context().parallelize(readings, 2);
  EXPECT_EQ(dataset.repartition(1).cache().collect(), readings);
  EXPECT_THAT(dataset.map(&Reading::sensor).collect(), ElementsAre("north", "south"));
}

TEST(FlatMap, TakesRangesOptionalsAndEmitters) {
  const auto lines = context().parallelize<std::string>({" to be\tor ", "", "not"}, 2);
  EXPECT_THAT(lines.flat_map(words).collect(), ElementsAre("to", "be", "or", "not"));
  const auto numbers = context().range(0, 3, 1);
  EXPECT_THAT(numbers.flat_map([](Number n) { return std::vector<Number>(n, n); }).collect(),
              ElementsAre(1, 2, 2));
  EXPECT_THAT(
      numbers.flat_map([](Number n) { return n == 1 ? std::optional(n) : std::nullopt; }).collect(),
      ElementsAre(1));
  EXPECT_THAT(
      numbers.flat_map<Number>([](Number n, auto& emit, int by) { emit(n + by); }, 5).collect(),
      ElementsAre(5, 6, 7));
  EXPECT_THAT(numbers.flat_map<Number>([](Number n, int by, Emit<Number> emit) { emit(n + by); }, 5)
                  .collect(),
              ElementsAre(5, 6, 7));
}

TEST(Views, OutliveTheBatchesThatTheyCameIn) {
  const auto views = passing_views(20'000, 2);
  const auto texts = long_texts(20'000);
  EXPECT_EQ(views.collect(), texts);
  EXPECT_EQ(views.cache().collect(), texts);
  EXPECT_EQ(views.coalesce(1).glom().first(), texts);
  EXPECT_EQ(views.map_partitions([](auto& records) { return records.to_vector(); }).collect(),
            texts);
  EXPECT_EQ(views.reduce([](std::string_view first, std::string_view) { return first; }), texts[0]);
  EXPECT_THAT(views.take_ordered(2), ElementsAre(texts[0], texts[1]));
  EXPECT_EQ(Dataset<std::string>(views)
                .key_by([](const std::string& text) { return std::string_view(text); })
                .keys()
                .collect(),
            texts);
}

TEST(Partitions, AreReadAsRanges) {
  const auto numbers = context().range(0, 10'000, 2);
  const auto total = [](Records<Number> all) {
    return std::array{std::accumulate(all.begin(), all.end(), Number{0})};
  };
  EXPECT_THAT(numbers.map_partitions(total).collect(), ElementsAre(12'497'500, 37'497'500));
  const auto first = [](int index, auto& records, auto& emit) { emit(index, *records.begin()); };
  EXPECT_THAT((numbers.map_partitions_with_index<std::pair<int, Number>>(first).collect()),
              ElementsAre(Pair(0, 0), Pair(1, 5000)));
  const auto dot = [](auto& left, auto& right) {
    return std::optional(std::inner_product(left.begin(), left.end(), right.begin(), Number{0}));
  };
  EXPECT_EQ(context().range(0, 4, 2).zip_partitions(context().range(1, 5, 2), dot).sum(), 20);
}

TEST(Partitions, PassOnTheErrorsOfTheirParents) {
  const auto failing =
      context().range(0, 10, 1).map([](Number) -> int { throw FatalError("upstream"); });
  EXPECT_THAT([&] { failing.for_each_partition([](auto& records) { records.empty(); }); },
              ThrowsMessage<JobError>(HasSubstr("upstream")));
}

TEST(Pipe, StreamsMoreThanAPipeHolds) {
  EXPECT_THAT(
      context().parallelize({0.1F}).pipe("cat").union_with(context().parallelize({"x"})).collect(),
      ElementsAre("0.1", "x"));
  EXPECT_EQ(passing_views(20'000, 2).pipe("cat").collect(), long_texts(20'000));
  EXPECT_THAT(
      context().range(0, 100'000, 1).pipe("head -n 1; printf $END", {{"END", "end"}}).collect(),
      ElementsAre("0", "end"));
  EXPECT_THAT([] { context().range(0, 1, 1).pipe("exit 3").count(); },
              ThrowsMessage<JobError>(HasSubstr("exited with status 3")));
}

TEST(Reshape, UnitesAndRepartitions) {
  const auto both = context().range(0, 3, 2).union_with(context().range(3, 6, 3));
  EXPECT_EQ(both.num_partitions(), 5);
  EXPECT_THAT(both.coalesce(2).glom().collect(),
              ElementsAre(ElementsAre(0, 1, 2), ElementsAre(3, 4, 5)));
  const auto size = [](const auto& all) { return all.size(); };
  EXPECT_THAT(context().range(0, 12, 1).repartition(3).glom().map(size).collect(),
              ElementsAre(4, 4, 4));
}

TEST(Reshape, PairsByPosition) {
  const auto letters = context().parallelize({'a', 'b', 'c'}, 2);
  EXPECT_THAT(letters.zip_with_index().values().collect(), ElementsAre(0, 1, 2));
  EXPECT_THAT(letters.zip_with_unique_id().values().collect(), ElementsAre(0, 1, 3));
  EXPECT_THAT(letters.cartesian(context().range(0, 2, 2)).collect(),
              UnorderedElementsAre(Pair('a', 0), Pair('a', 1), Pair('b', 0), Pair('b', 1),
                                   Pair('c', 0), Pair('c', 1)));
  const auto matches = [](Number n, std::string_view text) { return text == long_text(n); };
  EXPECT_EQ(context().range(0, 9000, 2).zip(passing_views(9000, 2)).filter(matches).count(), 9000);
  EXPECT_THAT([&] { letters.zip(context().range(0, 4, 2)).count(); },
              ThrowsMessage<JobError>(HasSubstr("as many records")));
}

TEST(Sample, FollowsItsFractionAndSeed) {
  const auto numbers = context().range(0, 20'000, 3);
  EXPECT_NEAR(numbers.sample(false, 0.25, 1).count(), 5000, 300);
  EXPECT_NEAR(numbers.sample(true, 2.5, 1).count(), 50'000, 1000);
  EXPECT_EQ(numbers.sample(false, 0.01, 7).collect(), numbers.sample(false, 0.01, 7).collect());
  const auto splits = numbers.random_split({1, 3}, 1);
  EXPECT_NEAR(splits[0].count(), 5000, 300);
  EXPECT_EQ(sorted(context().union_of(splits)), numbers.collect());
  const auto by_parity = numbers.key_by([](Number n) { return n % 2; });
  EXPECT_THAT(by_parity.sample_by_key(false, {{0, 0.0}, {1, 1.0}}).count_by_key(),
              ElementsAre(Pair(1, 10'000)));
  EXPECT_NEAR(by_parity.sample_by_key(true, {{0, 0.5}, {1, 2.0}}, 1).count(), 25'000, 800);
  EXPECT_THAT([&] { by_parity.sample_by_key(false, {{0, 1.0}}).count(); },
              ThrowsMessage<JobError>(HasSubstr("no fraction")));
  EXPECT_NEAR(context().range(0, 10).sample(true, 2000, 1).count(), 20'000, 700);
  EXPECT_THAT(context().range(0, 4, 3).take_sample(false, 9), UnorderedElementsAre(0, 1, 2, 3));
  EXPECT_THAT(context().range(7, 8, 3).take_sample(true, 2), ElementsAre(7, 7));
}

TEST(Collect, TakesAnyNumberInOrder) {
  std::vector<Number> shuffled;
  for (Number n = 0; n < 101; ++n) shuffled.push_back(n * 37 % 101);
  const auto numbers = context().parallelize(shuffled, 3);
  for (const Number count : {0, 1, 2, 7, 33, 34, 100, 101, 200}) {
    std::vector<Number> lowest(std::min<Number>(count, 101));
    std::iota(lowest.begin(), lowest.end(), 0);
    EXPECT_EQ(numbers.take_ordered(count), lowest);
  }
}

TEST(Collect, TakesOnlyWhatItNeeds) {
  const auto endless = context().range(0, Number{1} << 60, 8);
  EXPECT_THAT(endless.take(3), ElementsAre(0, 1, 2));
  const auto numbers = context().range(0, 100, 30);
  EXPECT_THAT(numbers.filter([](Number n) { return n > 97; }).take(5), ElementsAre(98, 99));
  EXPECT_THAT(numbers.top(2), ElementsAre(99, 98));
  EXPECT_EQ(numbers.min(std::greater<>{}), 99);
  EXPECT_EQ(numbers.max(), 99);
  EXPECT_TRUE(context().range(0, 0).is_empty());
  EXPECT_THAT([] { context().range(0, 0).first(); },
              ThrowsMessage<Error>(HasSubstr("first at datasets_test.cpp")));
  std::vector<std::string> streamed;
  for (const std::string& text : passing_views(5, 7).to_local_iterator()) streamed.push_back(text);
  EXPECT_EQ(streamed, long_texts(5));
}

TEST(Reduce, FoldsInTheOrderOfTheRecords) {
  const auto digits = context().range(0, 10, 13).map([](Number n) { return std::to_string(n); });
  const auto append = [](std::string& all, std::string_view more) { all += more; };
  EXPECT_EQ(digits.reduce(std::plus<>{}), "0123456789");
  EXPECT_EQ(digits.fold("", append), "0123456789");
  EXPECT_EQ(digits.tree_reduce(append, 3), "0123456789");
  const auto count = [](int sum, const std::string&) { return sum + 1; };
  EXPECT_EQ(digits.aggregate(0, count, std::plus<>{}), 10);
  EXPECT_EQ(digits.tree_aggregate(0, count, std::plus<>{}), 10);
  EXPECT_EQ(context().parallelize(std::vector<int>(4, 1 << 30)).sum(), Number{1} << 32);
}

TEST(Statistics, SummariseNumbers) {
  const auto numbers = context().parallelize({2, 4, 4, 4, 5, 5, 7, 9}, 3);
  const Stats stats = numbers.stats();
  EXPECT_EQ(stats.count(), 8);
  EXPECT_DOUBLE_EQ(stats.mean(), 5);
  EXPECT_DOUBLE_EQ(stats.stdev(), 2);
  EXPECT_THAT(numbers.histogram({0, 4, 5, 7}), ElementsAre(1, 3, 3));
  EXPECT_THAT(numbers.histogram(2), Pair(ElementsAre(2, 5.5, 9), ElementsAre(6, 2)));
  EXPECT_EQ(numbers.count_approx_distinct(0.01), 5);
  EXPECT_NEAR(context().range(0, 200'000).count_approx_distinct(0.01), 200'000, 6000);
}

TEST(Lineage, TenThousandDeepBuildsRunsAndGoes) {
  auto numbers = context().range(0, 4, 2);
  for (int i = 0; i < 10'000; ++i) numbers = numbers.map([](Number n) { return n + 1; });
  EXPECT_EQ(numbers.map_partitions([](auto records) { return records; }).sum(), 40'006);
}

TEST(Text, SplitsAtEveryLengthAsASimpleLoopDoes) {
  detail::Random random(1, 0);
  for (std::size_t size = 0; size < 600; ++size) {
    std::string text;
    while (text.size() < size / 2)
      text.append(1 + random.below(random.below(70) + 1), " a\n\xa0"[random.below(4)]);
    text.resize(size / 2);
    std::vector<std::string> fields(1);
    std::vector<std::string> expected(1);
    for (const char c : text) {
      c == ' ' ? void(fields.emplace_back()) : fields.back().push_back(c);
      c == ' ' || c == '\n' ? void(expected.emplace_back()) : expected.back().push_back(c);
    }
    std::erase(expected, "");
    EXPECT_EQ(std::vector<std::string>(words(text).begin(), words(text).end()), expected);
    EXPECT_EQ(std::vector<std::string>(split(text, ' ').begin(), split(text, ' ').end()), fields);
  }
}

TEST(Text, ParsesWholeFieldsOnly) {
  EXPECT_THAT(split<3>("7,,x", ','), ElementsAre("7", "", "x"));
  EXPECT_THAT([] { split<2>("1,2,3", ','); }, ThrowsMessage<FatalError>(HasSubstr("found 3")));
  EXPECT_THAT([] { split<4>("1,2,3", ','); }, ThrowsMessage<FatalError>(HasSubstr("found 3")));
  EXPECT_EQ(parse<int>("2147483647"), 2'147'483'647);
  EXPECT_THROW(parse<int>("2147483648"), FatalError);
  EXPECT_THROW(parse<std::uint8_t>("256"), FatalError);
  EXPECT_EQ(parse<Number>("-123456789012"), -123'456'789'012);
  EXPECT_EQ(parse<double>("2.5e3"), 2500);
  for (const char* bad : {"", "1:", "/1", "1 ", "1.5", "\xb1", "3000000000"}) {
    EXPECT_THROW(parse<int>(bad), FatalError) << bad;
  }
}

}  // namespace
}  // namespace relight::test
