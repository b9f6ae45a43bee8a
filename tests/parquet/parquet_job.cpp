// Copies tables for cpp_parquet.py. Each line of its input is a request in JSON, which it answers
// with a line: the error as a JSON string, or null.
#include <iostream>
#include <map>

#include <nlohmann/json.hpp>
#include <relight/relight.hpp>

namespace {

using nlohmann::json;
using relight::col;
using std::optional;
using Names = std::vector<std::string>;
using Text = optional<std::string_view>;
using Long = optional<std::int64_t>;
using Micros = std::chrono::sys_time<std::chrono::microseconds>;

struct Sale {
  std::string_view shop;
  std::int64_t cents;
};

struct Item {
  Text sku;
  Long count;
};

struct Scalars {
  optional<bool> flag;
  optional<std::int8_t> tiny;
  optional<std::uint64_t> huge;
  optional<float> ratio;
  optional<relight::Decimal<9, 2>> price;
  optional<relight::Decimal<38, 10>> wide;
  optional<std::chrono::sys_days> day;
  optional<Micros> time;
  optional<std::chrono::local_time<std::chrono::microseconds>> clock;
  Text note;
};

struct Nested {
  std::int64_t id;
  optional<Item> best;
  optional<std::vector<optional<Item>>> items;
  optional<std::vector<optional<std::vector<Text>>>> words;
  optional<std::map<std::string, optional<std::vector<Long>>>> scores;
  std::array<float, 2> point;
};

relight::Constant constant_of(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  return value.get<double>();
}

/// From such as ["and", ["<", "cents", 5], ["null", "shop"]].
relight::Condition condition_of(const json& tree) {
  const std::string op = tree[0];
  if (op == "and") return condition_of(tree[1]) && condition_of(tree[2]);
  if (op == "or") return condition_of(tree[1]) || condition_of(tree[2]);
  if (op == "not") return !condition_of(tree[1]);
  const col column(tree[1].get<std::string>());
  if (op == "null") return column.is_null();
  if (op == "not null") return column.is_not_null();
  std::vector<relight::Constant> all;
  for (std::size_t index = 2; index < tree.size(); ++index) all.push_back(constant_of(tree[index]));
  if (op == "in") return column.is_in(all);
  if (op == "<" || op == "<=") return op == "<" ? column < all[0] : column <= all[0];
  if (op == ">" || op == ">=") return op == ">" ? column > all[0] : column >= all[0];
  return op == "=" ? column == all[0] : column != all[0];
}

template <class T>
void copy_table(const relight::Context& ctx, const json& request) {
  const Names columns = request["columns"];
  relight::ParquetOptions options{.merge_schema = request.value("merge_schema", false),
                                  .min_partitions = request.value("partitions", 0)};
  if (request.contains("where")) options.where = condition_of(request["where"]);
  const std::string from = request["from"];
  const auto table = from.ends_with(".csv") ? [&]() -> relight::Dataset<T> {
    if constexpr (std::is_same_v<T, Scalars>) return ctx.csv_file<T>(from);
    throw relight::Error("only scalars are read from CSV");
  }()
      : ctx.parquet_file<T>(from, columns, options);
  if (request.value("as_text", false)) return table.save_as_text_file(request["to"]);
  table.save_as_parquet_file(request["to"], request.value("saved_columns", columns),
                             {request.value("partition_by", Names{}),
                              request.value("mode", relight::SaveMode::error_if_exists),
                              request.value("codec", relight::ParquetCompression::snappy),
                              request.value("binary", Names{})});
}

/// Sums the cents by shop. An even amount counts for the first two letters of its shop instead, and
/// that of 999 for a text that is in no file.
void sum_sales(const relight::Context& ctx, const json& request) {
  const auto keyed = [](const Sale& sale) {
    const std::string_view shop = sale.cents == 999 ? "elsewhere" : sale.shop;
    return std::pair(sale.cents % 2 == 0 ? shop.substr(0, 2) : shop, sale.cents);
  };
  ctx.parquet_file<Sale>(request["from"].get<std::string>(), request["columns"])
      .map(keyed)
      .reduce_by_key(std::plus<>{})
      .save_as_parquet_file(request["to"], request["columns"]);
}

}  // namespace

int main() {
  const std::map<std::string, void (*)(const relight::Context&, const json&)> types{
      {"sale", copy_table<Sale>},
      {"sums", sum_sales},
      {"item", copy_table<Item>},
      {"scalars", copy_table<Scalars>},
      {"nested", copy_table<Nested>},
      {"bool", copy_table<optional<bool>>},
      {"long", copy_table<Long>},
      {"double", copy_table<optional<double>>},
      {"text", copy_table<Text>},
      {"decimal", copy_table<optional<relight::Decimal<38, 10>>>},
      {"time", copy_table<optional<Micros>>},
      {"longs", copy_table<optional<std::vector<Long>>>}};
  const relight::Context ctx;
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    json answer;
    try {
      types.at(request["type"])(ctx, request);
    } catch (const relight::Error& error) {
      answer = error.what();
    }
    std::cout << answer.dump(-1, ' ', true, json::error_handler_t::replace) << std::endl;
  }
}
