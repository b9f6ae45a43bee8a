#include "s3_api.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <mutex>
#include <utility>

#include <boost/endian/conversion.hpp>
#include <fmt/core.h>
#include <isa-l/crc.h>
#include <sodium.h>

#include "aws.hpp"
#include "paths.hpp"
#include "relight/core/ids.hpp"
#include "relight/core/log.hpp"
#include "relight/core/units.hpp"
#include "s3_access.hpp"
#include "xml.hpp"

namespace relight::io::s3 {
namespace {

/// S3 copies at most 5 GiB in one call.
constexpr std::uint64_t copy_part_bytes = 1 * GiB;
constexpr const char* checksum_header = "x-amz-checksum-crc32";
constexpr const char* upload_tag_header = "x-amz-meta-relight-upload";

std::string_view without_scheme(std::string_view path) { return path.substr(path.find("://") + 3); }

std::string bucket_of(std::string_view path) {
  path = without_scheme(path);
  return std::string(path.substr(0, path.find('/')));
}

/// The regions that servers have named for their buckets, by the bucket's URL.
class KnownRegions {
 public:
  std::string of(const std::string& url, const std::string& otherwise) {
    const std::scoped_lock lock(mutex_);
    const auto known = regions_.find(url);
    return known == regions_.end() ? otherwise : known->second;
  }

  void learn(const std::string& url, const std::string& region) {
    const std::scoped_lock lock(mutex_);
    regions_[url] = region;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

HttpResponse send_with(const Access& access, const Call& call, const aws::Confirmation& confirms) {
  std::string url =
      access.url_of(bucket_of(call.path)) + "/" + percent_encode(key_of(call.path), true);
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, percent_encode(value));
  }
  const auto make = [&] {
    HttpRequest request{call.method, url, call.headers, call.body};
    aws::sign(request, access.region, access.credentials);
    return request;
  };
  return aws::send_with_retries(make, confirms);
}

/// Sends the call again if the server says that the bucket is in another region.
HttpResponse send(const Call& call, const aws::Confirmation& confirms) {
  static KnownRegions regions;
  const std::string bucket = bucket_of(call.path);
  Access access = Access::to(bucket);
  const std::string url = access.url_of(bucket);
  access.region = regions.of(url, access.region);
  HttpResponse response = send_with(access, call, confirms);
  const std::string actual = response.headers["x-amz-bucket-region"];
  if (response.ok() || actual == access.region || !aws::is_label(actual)) return response;
  regions.learn(url, actual);
  access.region = actual;
  return send_with(access, call, confirms);
}

/// Confirms a complete XML result that has the element `required`, and stores it in `result`.
aws::Confirmation result_with(std::string_view required, xml::Element& result) {
  return [required, &result](const HttpResponse& response) {
    result = xml::parse(response.body);
    return result.name != "Error" && !result[required].text.empty();
  };
}

xml::Element fetch_result(const Call& call, std::string_view required) {
  xml::Element result;
  const HttpResponse response = send(call, result_with(required, result));
  if (!response.ok()) throw_failure(call, response);
  return result;
}

/// The response to a successful upload has no body.
bool confirms_upload(const HttpResponse& response) {
  return response.body.find_first_not_of(" \r\n") == std::string::npos;
}

/// As S3 writes it: the CRC-32, big-endian, in base64.
std::string checksum_of(std::string_view content) {
  std::array<unsigned char, 4> crc{};
  boost::endian::store_big_u32(
      crc.data(),
      crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(content.data()), content.size()));
  std::array<char, sodium_base64_ENCODED_LEN(4, sodium_base64_VARIANT_ORIGINAL)> text{};
  return sodium_bin2base64(text.data(), text.size(), crc.data(), crc.size(),
                           sodium_base64_VARIANT_ORIGINAL);
}

std::string copy_source(std::string_view path) {
  return "/" + percent_encode(without_scheme(path), true);
}

std::uint64_t parse_size(std::string_view text, const std::string& path) {
  std::uint64_t size = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), size).ec != std::errc{}) {
    throw Error(fmt::format("the server gave no size for {}", path));
  }
  return size;
}

std::string describe_call(const Call& call) {
  if (call.query.contains("prefix")) return "list " + join_path(call.path, call.query.at("prefix"));
  if (call.method == "GET" || call.method == "HEAD") return "read " + call.path;
  return (call.method == "DELETE" ? "remove " : "write ") + call.path;
}

/// A note holds the upload's id, a line break and the upload's key.
constexpr std::string_view upload_note_suffix = ".relight-upload";

/// Returns whether the upload is gone. A failure is only logged.
bool abort_upload(const std::string& path, const std::string& id) try {
  const Call call{"DELETE", path, {{"uploadId", id}}};
  const HttpResponse response = send(call, confirms_upload);
  if (!response.ok() && response.status != 404) throw_failure(call, response);
  return true;
} catch (const Error& error) {
  log::warn("an unfinished multipart upload was not aborted: {}", error.what());
  return false;
}

std::optional<FileInfo> head_with(const std::string& path, HttpHeaders& headers) {
  if (key_of(path).empty()) return std::nullopt;
  const Call call{"HEAD", path};
  HttpResponse response = attempt(call);
  if (response.status == 404) return std::nullopt;
  if (!response.ok()) throw_failure(call, response);
  headers = std::move(response.headers);
  return FileInfo{path, parse_size(headers["content-length"], path), version_of(headers["etag"])};
}

}  // namespace

HttpResponse attempt(const Call& call) {
  return send(call, [](const HttpResponse&) { return true; });
}

void throw_failure(const Call& call, const HttpResponse& response) {
  const Access access = Access::to(bucket_of(call.path));
  std::string message = fmt::format("cannot {}: {}", describe_call(call),
                                    aws::describe_failure(response, access.credentials));
  if (response.status == 403 && access.credentials.key_id.empty()) {
    message += fmt::format(" (the request was anonymous: {})", access.why_anonymous);
  }
  if (response.status / 100 == 4 && response.status != 408 && response.status != 429)
    throw AccessDenied(message);
  throw Error(message);
}

std::string_view key_of(std::string_view path) {
  path = without_scheme(path);
  const std::size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : path.substr(slash + 1);
}

std::string version_of(std::string_view etag) {
  std::string version(etag);
  std::erase(version, '"');
  return version;
}

std::optional<FileInfo> head(const std::string& path) {
  HttpHeaders headers;
  return head_with(path, headers);
}

std::optional<FileInfo> head_marker(const std::string& path) {
  HttpHeaders headers;
  std::optional<FileInfo> marker = head_with(path, headers);
  if (marker && marker->size == 0) {
    marker->version += headers[upload_tag_header] + headers["last-modified"];
  }
  return marker;
}

void list(const std::string& prefix, Depth depth, const std::function<void(FileInfo)>& visit) {
  Call call{
      "GET",
      prefix.substr(0, prefix.find("://") + 3) + bucket_of(prefix),
      {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", std::string(key_of(prefix))}}};
  if (depth == Depth::children) call.query["delimiter"] = "/";
  if (depth == Depth::first) call.query["max-keys"] = "1";
  while (true) {
    const xml::Element page = fetch_result(call, "IsTruncated");
    const bool encoded = page["EncodingType"].text == "url";
    const auto path_of = [&](const xml::Element& key) {
      std::string path = call.path + "/" + (encoded ? percent_decode(key.text) : key.text);
      if (!path.starts_with(prefix)) {
        throw Error(fmt::format("the server listed {} in {}", path, prefix));
      }
      return path;
    };
    for (const xml::Element& entry : page.children) {
      if (entry.name == "Contents") {
        const std::string path = path_of(entry["Key"]);
        visit({path, parse_size(entry["Size"].text, path), version_of(entry["ETag"].text)});
      } else if (entry.name == "CommonPrefixes") {
        visit({.path = path_of(entry["Prefix"]), .directory = true});
      }
    }
    if (page["IsTruncated"].text == "false" || (depth == Depth::first && page["Contents"])) return;
    const std::string& token = page["NextContinuationToken"].text;
    if (token.empty() || token == std::exchange(call.query["continuation-token"], token)) {
      throw Error(
          fmt::format("cannot list {}: the server gave no token for the next page", prefix));
    }
  }
}

void put(const std::string& path, std::string_view content) {
  Call call{"PUT", path, {}, {{checksum_header, checksum_of(content)}}, content};
  if (content.empty()) call.headers[upload_tag_header] = to_hex(random_id());
  const HttpResponse response = send(call, confirms_upload);
  if (!response.ok()) throw_failure(call, response);
}

void remove(const std::string& path) {
  const Call call{"DELETE", path};
  // S3 confirms with status 204. After any other success, only the object's absence does.
  const HttpResponse response =
      send(call, [&](const HttpResponse& answer) { return answer.status == 204 || !head(path); });
  if (!response.ok() && aws::error_code(response) != "NoSuchKey") throw_failure(call, response);
}

void copy(const FileInfo& from, const std::string& to) {
  if (from.size <= copy_part_bytes) {
    fetch_result({"PUT", to, {}, {{"x-amz-copy-source", copy_source(from.path)}}}, "ETag");
    return;
  }
  MultipartUpload upload(to, from.path, MultipartUpload::Parts::copied);
  for (std::uint64_t begin = 0; begin < from.size; begin += copy_part_bytes) {
    upload.copy_part(from.path, begin, std::min(begin + copy_part_bytes, from.size));
  }
  upload.complete();
}

MultipartUpload::MultipartUpload(std::string path, const std::string& note_beside, Parts parts)
    : path_(std::move(path)),
      note_(note_beside + std::string{upload_note_suffix}),
      tag_(to_hex(random_id())) {
  Call call{"POST", path_, {{"uploads", ""}}, {{upload_tag_header, tag_}}};
  if (parts == Parts::uploaded) call.headers["x-amz-checksum-algorithm"] = "CRC32";
  id_ = fetch_result(call, "UploadId")["UploadId"].text;
  put(note_, fmt::format("{}\n{}", id_, key_of(path_)));
}

MultipartUpload::~MultipartUpload() {
  if (!id_.empty() && !abort_upload(path_, id_)) return;
  try {
    remove(note_);
  } catch (const Error& error) {
    log::debug("the note of a multipart upload stays: {}", error.what());
  }
}

void MultipartUpload::abort_if_noted_in(const std::string& path) {
  if (!path.ends_with(upload_note_suffix)) return;
  const HttpResponse note = attempt({"GET", path});
  const std::size_t id_end = note.body.find('\n');
  if (!note.ok() || id_end == std::string::npos) return;
  const std::string bucket = path.substr(0, path.size() - key_of(path).size());
  abort_upload(bucket + note.body.substr(id_end + 1), note.body.substr(0, id_end));
}

Call MultipartUpload::next_part_call() const {
  return {"PUT", path_, {{"partNumber", std::to_string(parts() + 1)}, {"uploadId", id_}}};
}

void MultipartUpload::add_part(std::string_view content) {
  Call call = next_part_call();
  call.body = content;
  call.headers[checksum_header] = checksum_of(content);
  HttpResponse response = send(call, [](const HttpResponse& answer) {
    return confirms_upload(answer) && answer.headers.contains("etag");
  });
  if (!response.ok()) throw_failure(call, response);
  parts_.push_back({version_of(response.headers["etag"]), call.headers[checksum_header]});
}

void MultipartUpload::copy_part(const std::string& from, std::uint64_t begin, std::uint64_t end) {
  Call call = next_part_call();
  call.headers = {{"x-amz-copy-source", copy_source(from)},
                  {"x-amz-copy-source-range", fmt::format("bytes={}-{}", begin, end - 1)}};
  parts_.push_back({.version = version_of(fetch_result(call, "ETag")["ETag"].text)});
}

void MultipartUpload::complete() {
  std::string body = "<CompleteMultipartUpload>";
  for (std::size_t number = 1; const Part& part : parts_) {
    body +=
        fmt::format("<Part><PartNumber>{}</PartNumber><ETag>\"{}\"</ETag>", number++, part.version);
    if (!part.checksum.empty()) body += "<ChecksumCRC32>" + part.checksum + "</ChecksumCRC32>";
    body += "</Part>";
  }
  body += "</CompleteMultipartUpload>";
  const Call call{"POST", path_, {{"uploadId", id_}}, {{"content-type", "application/xml"}}, body};
  xml::Element result;
  const HttpResponse response = send(call, result_with("ETag", result));
  // If a completion succeeded but its response was lost, the retry finds no such upload.
  if (!response.ok() && attempt({"HEAD", path_}).headers[upload_tag_header] != tag_) {
    throw_failure(call, response);
  }
  id_.clear();
}

}  // namespace relight::io::s3
