// Times each writer and reader of files. Usage: relight-bench-files NEW_FOLDER RECORDS FILES

#include <chrono>
#include <cstdio>
#include <functional>

#include <relight/relight.hpp>

namespace {

struct Order {
  std::int64_t id;
  std::string_view item;
  double price;
  std::int32_t quantity;
};

Order make_order(std::int64_t id) {
  constexpr std::string_view items[] = {"green tea", "rye bread, sliced", "oranges from Valencia",
                                        "salt"};
  return {id, items[id % 4], static_cast<double>(id * 7919 % 100'000) / 100,
          static_cast<std::int32_t>(id % 12)};
}

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto records = relight::parse<std::int64_t>(argv[2]);
  const auto files = relight::parse<std::int64_t>(argv[3]);
  const std::vector<std::string> names{"id", "item", "price", "quantity"};
  relight::Context ctx;
  const auto orders = ctx.range(0, records, files).map(make_order);
  orders.count();

  std::string folder;
  const auto row = [&](const char* format, const std::function<void()>& write,
                       const std::function<std::int64_t()>& read, std::int64_t expected) {
    if (write) folder = std::string(argv[1]) + "/" + format;
    const double writing = write ? milliseconds(write) : 0;
    const double reading = milliseconds([&] {
      if (read() != expected) throw relight::Error(std::string(format) + " gave a wrong count");
    });
    std::uint64_t bytes = 0;
    for (const auto& file : relight::io::list_inputs(folder)) bytes += file.size;
    std::printf("%-14s %8.1f MB  write %7.1f ms  read %7.1f ms\n", format, bytes / 1e6, writing,
                reading);
  };

  using enum relight::Compression;
  const auto lines = [&] { return ctx.text_file(folder).count(); };
  row("text", [&] { orders.save_as_text_file(folder); }, lines, records);
  row("whole files", {}, [&] { return ctx.whole_text_files(folder).count(); }, files);
  row("gzip", [&] { orders.save_as_text_file(folder, {.compression = gzip}); }, lines, records);
  row("zstd", [&] { orders.save_as_text_file(folder, {.compression = zstd}); }, lines, records);
  row(
      "csv", [&] { orders.save_as_csv_file(folder, names); },
      [&] { return ctx.csv_file<Order>(folder).count(); }, records);
  row("csv fields", {}, [&] { return ctx.csv_file(folder).count(); }, records);
  row(
      "json", [&] { orders.save_as_json_lines_file(folder, names); },
      [&] { return ctx.json_lines_file<Order>(folder, names).count(); }, records);
  row(
      "objects", [&] { orders.save_as_object_file(folder); },
      [&] { return ctx.object_file<Order>(folder).count(); }, records);
  const auto items = orders.map([](const Order& order) { return order.item.substr(0, 4); });
  row(
      "binary", [&] { items.save_as_binary_records(folder, 4); },
      [&] { return ctx.binary_records(folder, 4).count(); }, records);
}
