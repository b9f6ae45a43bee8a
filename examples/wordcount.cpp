// Prints the ten most frequent words of some text files.

#include <iostream>

#include <relight/relight.hpp>

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: " << argv[0] << " PATH...\n";
    return 2;
  }
  relight::Context ctx;

  const auto most_frequent_first = [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  };
  const auto top = ctx.text_file(std::vector<std::string>(argv + 1, argv + argc))
                       .flat_map([](std::string_view line) { return relight::words(line); })
                       .map([](std::string_view word) { return std::pair{word, std::int64_t{1}}; })
                       .reduce_by_key(std::plus<>{})
                       .take_ordered(10, most_frequent_first);

  for (const auto& [word, count] : top) std::cout << count << '\t' << word << '\n';
}
