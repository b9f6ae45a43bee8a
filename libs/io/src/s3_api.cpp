#include "s3_api.hpp"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "aws.hpp"
#include "paths.hpp"
#include "relight/core/error.hpp"
#include "relight/core/log.hpp"
#include "relight/core/units.hpp"

namespace relight::io::s3 {
namespace {

/// S3 copies at most 5 GiB in one call.
constexpr std::uint64_t copy_part_bytes = 1 * GiB;
constexpr std::string_view host_letters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool fits_host_name(std::string_view label) {
  return !label.empty() && label.find_first_not_of(host_letters) == std::string_view::npos;
}

std::string bucket_of(std::string_view path) {
  path.remove_prefix(s3_scheme.size());
  return std::string(path.substr(0, path.find('/')));
}

/// Where buckets have turned out to be.
class Regions {
 public:
  std::string of(const std::string& bucket) {
    const std::scoped_lock lock(mutex_);
    const auto known = regions_.find(bucket);
    return known == regions_.end() ? aws::default_region() : known->second;
  }

  void learn(const std::string& bucket, const std::string& region) {
    const std::scoped_lock lock(mutex_);
    regions_[bucket] = region;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

std::string url_of(const Call& call, const std::string& region) {
  const std::string bucket = bucket_of(call.path);
  std::string url = aws::custom_endpoint("AWS_ENDPOINT_URL_S3");
  if (url.empty() && fits_host_name(bucket)) {
    url = fmt::format("https://{}.s3.{}.amazonaws.com", bucket, region);
  } else {
    if (url.empty()) url = fmt::format("https://s3.{}.amazonaws.com", region);
    url += "/" + percent_encode(bucket);
  }
  url += "/" + percent_encode(key_of(call.path), true);
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    url += fmt::format("{}{}={}", separator, name, percent_encode(value));
    separator = '&';
  }
  return url;
}

HttpResponse attempt_in(const std::string& region, const Call& call) {
  return aws::send_with_retries([&] {
    HttpRequest request{call.method, url_of(call, region), call.headers, call.body};
    aws::sign(request, region);
    return request;
  });
}

}  // namespace

HttpResponse attempt(const Call& call) {
  static Regions regions;
  const std::string bucket = bucket_of(call.path);
  const std::string region = regions.of(bucket);
  HttpResponse response = attempt_in(region, call);
  const std::string actual = response.headers["x-amz-bucket-region"];
  if (response.ok() || actual == region || !fits_host_name(actual)) return response;
  regions.learn(bucket, actual);
  return attempt_in(actual, call);
}

HttpResponse perform(const Call& call) {
  HttpResponse response = attempt(call);
  if (!aws::succeeded(response, call.method)) throw_failure(call, response);
  return response;
}

void throw_failure(const Call& call, const HttpResponse& response) {
  const auto prefix = call.query.find("prefix");
  const bool reading = call.method == "GET" || call.method == "HEAD";
  const std::string action = prefix != call.query.end()
                                 ? "list " + join_path(call.path, prefix->second)
                                 : fmt::format("{} {}",
                                               reading                   ? "read"
                                               : call.method == "DELETE" ? "remove"
                                                                         : "write",
                                               call.path);
  throw Error(fmt::format("cannot {}: {}", action, aws::describe_failure(response)));
}

std::string_view key_of(std::string_view path) {
  const std::size_t slash = path.find('/', s3_scheme.size());
  return slash == std::string_view::npos ? "" : path.substr(slash + 1);
}

std::string version_of(std::string_view etag) {
  std::string version(etag);
  std::erase(version, '"');
  return version;
}

std::uint64_t parse_size(std::string_view text, const std::string& path) {
  std::uint64_t size = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), size).ec != std::errc{}) {
    throw Error(fmt::format("the server gave no size for {}", path));
  }
  return size;
}

void list(const std::string& prefix, Depth depth, const std::function<void(FileInfo)>& visit) {
  Call call{
      "GET",
      std::string(s3_scheme) + bucket_of(prefix),
      {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", std::string(key_of(prefix))}}};
  if (depth == Depth::children) call.query["delimiter"] = "/";
  if (depth == Depth::first) call.query["max-keys"] = "1";
  while (true) {
    const std::string page = perform(call).body;
    const bool encoded = aws::xml_text(page, "EncodingType") == "url";
    const auto path_in = [&](std::string_view entry, std::string_view name) {
      const std::string key = aws::xml_text(entry, name);
      std::string path = call.path + "/" + (encoded ? percent_decode(key) : key);
      if (!path.starts_with(prefix))
        throw Error(fmt::format("the server listed {} in {}", path, prefix));
      return path;
    };
    const auto objects = aws::xml_elements(page, "Contents");
    for (const std::string_view entry : objects) {
      const std::string path = path_in(entry, "Key");
      visit({path, parse_size(aws::xml_text(entry, "Size"), path),
             version_of(aws::xml_text(entry, "ETag"))});
    }
    for (const std::string_view entry : aws::xml_elements(page, "CommonPrefixes")) {
      visit({.path = path_in(entry, "Prefix"), .directory = true});
    }
    const std::string truncated = aws::xml_text(page, "IsTruncated");
    if (truncated == "false" || (depth == Depth::first && !objects.empty())) return;
    const std::string token = aws::xml_text(page, "NextContinuationToken");
    if (token.empty() || token == std::exchange(call.query["continuation-token"], token)) {
      throw Error(fmt::format("cannot list {}: the answer is not an S3 listing", prefix));
    }
  }
}

MultipartUpload::MultipartUpload(std::string path)
    : path_(std::move(path)),
      id_(aws::xml_text(perform({"POST", path_, {{"uploads", ""}}}).body, "UploadId")) {}

MultipartUpload::~MultipartUpload() {
  try {
    if (!id_.empty()) perform({"DELETE", path_, {{"uploadId", id_}}});
  } catch (const Error& error) {
    log::warn("an unfinished upload stays behind: {}", error.what());
  }
}

void MultipartUpload::add_part(std::string_view body, HttpHeaders headers) {
  HttpResponse response = perform({"PUT",
                                   path_,
                                   {{"partNumber", std::to_string(parts() + 1)}, {"uploadId", id_}},
                                   std::move(headers),
                                   body});
  const std::string of_copy = aws::xml_text(response.body, "ETag");
  versions_.push_back(version_of(of_copy.empty() ? response.headers["etag"] : of_copy));
}

void MultipartUpload::complete() {
  std::string body = "<CompleteMultipartUpload>";
  for (std::size_t part = 0; part < parts(); ++part) {
    body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>\"{}\"</ETag></Part>", part + 1,
                        versions_[part]);
  }
  body += "</CompleteMultipartUpload>";
  perform({"POST", path_, {{"uploadId", id_}}, {{"content-type", "application/xml"}}, body});
  id_.clear();
}

void copy(const FileInfo& from, const std::string& to) {
  HttpHeaders headers{
      {"x-amz-copy-source", "/" + percent_encode(from.path.substr(s3_scheme.size()), true)}};
  if (from.size <= copy_part_bytes) {
    perform({"PUT", to, {}, headers});
    return;
  }
  MultipartUpload upload(to);
  for (std::uint64_t begin = 0; begin < from.size; begin += copy_part_bytes) {
    headers["x-amz-copy-source-range"] =
        fmt::format("bytes={}-{}", begin, std::min(begin + copy_part_bytes, from.size) - 1);
    upload.add_part({}, headers);
  }
  upload.complete();
}

}  // namespace relight::io::s3
