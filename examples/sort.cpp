// Sorts lines by their bytes into a new directory, whose parts are in order. The input may be far
// larger than memory.

#include <iostream>

#include <relight/relight.hpp>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " INPUT OUTPUT\n";
    return 2;
  }
  relight::Context ctx;

  ctx.text_file(argv[1])
      .map([](std::string_view line) { return std::pair{line, relight::Unit{}}; })
      .sort_by_key()
      .keys()
      .save_as_text_file(argv[2]);
}
