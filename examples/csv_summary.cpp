// Prints the header of a CSV file, its number of rows and each column's number of distinct values.

#include <iostream>

#include <nlohmann/json.hpp>
#include <relight/relight.hpp>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " PATH\n";
    return 2;
  }
  relight::Context ctx;

  const std::vector<std::string> header = ctx.csv_header(argv[1]);
  const auto rows = ctx.csv_file(argv[1]);

  using Cell = std::pair<std::size_t, std::string_view>;
  const auto counts = rows.flat_map<Cell>([](const relight::CsvRow& row, auto emit) {
                            for (std::size_t column = 0; column < row.size(); ++column)
                              emit(column, row[column]);
                          })
                          .distinct()
                          .count_by_key();

  std::vector<std::int64_t> distinct(header.size());
  for (const auto& [column, count] : counts) distinct[column] = count;

  const nlohmann::ordered_json summary{
      {"header", header}, {"rows", rows.count()}, {"distinct", distinct}};
  std::cout << summary.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}
