// Summarises web server logs in the Common Log Format, whose lines start like this:
//   10.0.0.7 - - [01/Mar/2026:10:00:00 +0000] "GET /index.html HTTP/1.1" 200 5120

#include <iostream>
#include <map>

#include <relight/relight.hpp>

struct Request {
  std::string_view client;
  std::string_view path;
  int status;
  std::int64_t bytes;
};

std::optional<Request> parse_request(std::string_view line) {
  std::array<std::string_view, 10> word;
  std::size_t count = 0;
  for (const std::string_view next : relight::words(line)) {
    if (count < word.size()) word[count++] = next;
  }
  const auto is_number = [](std::string_view text) {
    return !text.empty() && text.size() < 19 && text.find_first_not_of("0123456789") == text.npos;
  };
  if (word[9] == "-") word[9] = "0";
  if (word[8].size() != 3 || !is_number(word[8]) || !is_number(word[9])) return std::nullopt;
  return Request{word[0], word[6], relight::parse<int>(word[8]),
                 relight::parse<std::int64_t>(word[9])};
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: " << argv[0] << " PATH...\n";
    return 2;
  }
  relight::Context ctx;

  // Parsed once and cached, since every figure below is a job of its own.
  const auto malformed = ctx.accumulator<std::int64_t>();
  const auto requests =
      ctx.text_file(std::vector<std::string>(argv + 1, argv + argc))
          .flat_map(
              [](std::string_view line, const relight::Accumulator<std::int64_t>& bad) {
                const std::optional<Request> request = parse_request(line);
                if (!request && !line.empty()) bad.add(1);
                return request;
              },
              malformed)
          .cache();

  std::cout << "requests\t" << requests.count() << '\n';
  std::cout << "malformed\t" << malformed.value() << '\n';
  std::cout << "bytes\t" << requests.map(&Request::bytes).sum() << '\n';
  std::cout << "clients\t" << requests.map(&Request::client).distinct().count() << '\n';

  const auto statuses = requests.map(&Request::status).count_by_value();
  for (const auto& [status, count] : std::map(statuses.begin(), statuses.end())) {
    std::cout << "status " << status << '\t' << count << '\n';
  }

  const auto paths =
      requests.map([](const Request& request) { return std::pair{request.path, std::int64_t{1}}; })
          .reduce_by_key(std::plus<>{})
          .map([](const auto& counted) { return std::pair{counted.second, counted.first}; });
  for (const auto& [count, path] : paths.top(5))
    std::cout << "path " << path << '\t' << count << '\n';
}
