// Prints the ten highest ranked pages of a file of links, one "FROM TO" a line. As in Spark's own
// example, rank that reaches a page without links is not handed on.

#include <iostream>

#include <relight/relight.hpp>

using Page = std::string_view;

std::optional<std::pair<Page, Page>> parse_link(std::string_view line) {
  const auto words = relight::words(line);
  if (words.begin() == words.end() || line.starts_with('#')) return std::nullopt;
  if (std::distance(words.begin(), words.end()) != 2) {
    throw relight::FatalError("expected FROM TO, not: " + std::string(line));
  }
  return std::pair{*words.begin(), *std::next(words.begin())};
}

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: " << argv[0] << " PATH [ROUNDS]\n";
    return 2;
  }
  const int rounds = argc == 3 ? relight::parse<int>(argv[2]) : 10;
  relight::Context ctx;

  // Links and ranks stay partitioned alike, so each round shuffles only the shares.
  const auto links = ctx.text_file(argv[1]).flat_map(parse_link).distinct().group_by_key().cache();
  auto ranks = links.map_values([](const auto&) { return 1.0; });

  for (int round = 0; round < rounds; ++round) {
    ranks = links.join(ranks)
                .flat_map<std::pair<Page, double>>([](const auto& joined, auto emit) {
                  const auto& [targets, rank] = joined.second;
                  emit(joined.first, 0.0);  // Keeps a page that nothing links to.
                  for (const Page target : targets) emit(target, rank / targets.size());
                })
                .reduce_by_key(std::plus<>{}, links.partitioner())
                .map_values([](double shares) { return 0.15 + 0.85 * shares; });
  }

  const auto by_rank = [](const auto& a, const auto& b) { return a.second < b.second; };
  for (const auto& [page, rank] : ranks.top(10, by_rank)) std::cout << rank << '\t' << page << '\n';
}
