// Each writer and reader of files, on cached rows of four fields.

#include "bench.hpp"

namespace bench {
namespace {

struct Order {
  Number id;
  std::string_view item;
  double price;
  std::int32_t quantity;
};

Order make_order(Number id) {
  constexpr std::string_view items[] = {"green tea", "rye bread, sliced", "oranges from Valencia",
                                        "salt"};
  const std::uint64_t drawn = relight::mix(id);
  return {id, items[drawn >> 62], static_cast<double>(drawn % 100'000) / 100,
          static_cast<std::int32_t>((drawn >> 32) % 12)};
}

struct FileReader {
  std::string operation;
  Number expected;
  std::function<Number(const std::string& path)> read;
};

/// Times the writer, and the readers of what it wrote. Their answers check it too.
void time_format(Bench& b, const Dataset<Order>& input, const std::string& writer,
                 const std::function<void(const std::string& path)>& write,
                 const std::vector<FileReader>& readers) {
  std::string path;
  b.prepare([&] { input.count(); });
  b.time(writer, 1, [&] {
    write(path = b.new_path());
    return std::filesystem::exists(path + "/_SUCCESS") ? 1 : 0;
  });
  b.prepare([&] {
    if (path.empty()) write(path = b.new_path());
  });
  for (const FileReader& reader : readers) {
    b.time(reader.operation, reader.expected, [&] { return reader.read(path); });
  }
  b.clear_scratch();
}

void time_text(Bench& b, const Dataset<Order>& orders) {
  using enum relight::Compression;
  using Path = const std::string&;
  const Number n = b.records;
  const auto save = [&](relight::Compression compression) {
    return [=](Path path) { orders.save_as_text_file(path, {.compression = compression}); };
  };
  const auto lines = [&](Path path) { return b.ctx.text_file(path).count(); };
  const auto delimited = [&](Path path) {
    return b.ctx.text_file(path, {.delimiter = "\n"}).count();
  };
  const auto owned = [&](Path path) { return b.ctx.text_file(path).owned().count(); };
  const auto texts = [&](Path path) { return b.ctx.whole_text_files(path).count(); };
  const auto binaries = [&](Path path) { return b.ctx.binary_files(path).count(); };
  time_format(b, orders, "saveAsTextFile", save(none),
              {{"textFile", n, lines},
               {"textFile delimited", n, delimited},
               {"owned", n, owned},
               {"wholeTextFiles", partitions, texts},
               {"binaryFiles", partitions, binaries}});
  time_format(b, orders, "saveAsTextFile gzip", save(gzip), {{"textFile gzip", n, lines}});
  time_format(b, orders, "saveAsTextFile zstd", save(zstd), {{"textFile zstd", n, lines}});
  time_format(b, orders, "saveAsTextFile deflate", save(deflate), {{"textFile deflate", n, lines}});
  time_format(b, orders, "saveAsTextFile snappy", save(snappy), {{"textFile snappy", n, lines}});
  time_format(b, orders, "saveAsTextFile lz4", save(lz4), {{"textFile lz4", n, lines}});

  // These two would take minutes.
  const Number few = std::min(n, many_records / 50);
  b.describe({few});
  const auto some = b.ctx.range(0, few, partitions).map(make_order).cache();
  const auto save_some = [&](relight::Compression compression) {
    return [=](Path path) { some.save_as_text_file(path, {.compression = compression}); };
  };
  time_format(b, some, "saveAsTextFile bzip2", save_some(bzip2), {{"textFile bzip2", few, lines}});
  time_format(b, some, "saveAsTextFile xz", save_some(xz), {{"textFile xz", few, lines}});

  constexpr Number files = 10'000;
  if (n < many_records) return;
  b.describe({files});
  const auto scattered = b.ctx.range(0, 10 * files, files).map(make_order);
  time_format(b, scattered, "saveAsTextFile small files",
              [&](Path path) { scattered.save_as_text_file(path); },
              {{"textFile small files", 10 * files, lines},
               {"wholeTextFiles small files", files, texts},
               {"binaryFiles small files", files, binaries}});
  const auto named = b.ctx.range(0, files, partitions).map([](Number id) {
    return std::pair{std::to_string(id), make_order(id).item};
  });
  time_format(b, scattered, "saveAsFiles small files",
              [&](Path path) { named.save_as_files(path); },
              {{"binaryFiles named files", files, binaries}});
}

void time_records(Bench& b, const Dataset<Order>& orders) {
  using Path = const std::string&;
  const Number n = b.records;
  const Number sum = n * (n - 1) / 2;
  const std::vector<std::string> names{"id", "item", "price", "quantity"};
  const auto ids = [](const Dataset<Order>& read) { return read.map(&Order::id).sum(); };
  time_format(
      b, orders, "save_as_csv_file", [&](Path path) { orders.save_as_csv_file(path, names); },
      {{"csv_file", n, [&](Path path) { return b.ctx.csv_file(path).count(); }},
       {"csv_file typed", sum, [&](Path path) { return ids(b.ctx.csv_file<Order>(path)); }}});
  time_format(
      b, orders, "save_as_json_lines_file",
      [&](Path path) { orders.save_as_json_lines_file(path, names); },
      {{"json_lines_file", n, [&](Path path) { return b.ctx.json_lines_file(path).count(); }},
       {"json_lines_file typed", sum,
        [&](Path path) { return ids(b.ctx.json_lines_file<Order>(path, names)); }}});
  time_format(
      b, orders, "saveAsPickleFile", [&](Path path) { orders.save_as_object_file(path); },
      {{"pickleFile", sum, [&](Path path) { return ids(b.ctx.object_file<Order>(path)); }}});
  const auto codes = orders.map([](const Order& order) { return order.item.substr(0, 4); });
  time_format(
      b, orders, "save_as_binary_records",
      [&](Path path) { codes.save_as_binary_records(path, 4); },
      {{"binaryRecords", n, [&](Path path) { return b.ctx.binary_records(path, 4).count(); }}});
}

}  // namespace

void time_files(Bench& b) {
  const auto orders = b.ctx.range(0, b.records, partitions).map(make_order).cache();
  b.describe({b.records});
  time_records(b, orders);
  time_text(b, orders);
}

}  // namespace bench
