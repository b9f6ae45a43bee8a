#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "http.hpp"
#include "relight/io/file_system.hpp"

/// S3's calls. Paths are s3://BUCKET/KEY.
namespace relight::io::s3 {

struct Call {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  HttpHeaders headers;
  std::string_view body;
};

/// Signed, and retried while it fails in a way that may pass.
HttpResponse attempt(const Call& call);
/// The same, but throws unless it succeeds.
HttpResponse perform(const Call& call);
[[noreturn]] void throw_failure(const Call& call, const HttpResponse& response);

std::string_view key_of(std::string_view path);
/// An ETag without its quotes, which some servers leave out in places.
std::string version_of(std::string_view etag);
std::uint64_t parse_size(std::string_view text, const std::string& path);

enum class Depth { children, all, first };

/// Visits the objects whose path starts with `prefix`. For `children`, what lies below a further
/// slash is one directory.
void list(const std::string& prefix, Depth depth, const std::function<void(FileInfo)>& visit);

/// Dropping it before complete() aborts it.
class MultipartUpload {
 public:
  explicit MultipartUpload(std::string path);
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload();

  /// From `body`, or from the object that `headers` names.
  void add_part(std::string_view body, HttpHeaders headers = {});
  std::size_t parts() const { return versions_.size(); }
  void complete();

 private:
  std::string path_;
  std::string id_;
  std::vector<std::string> versions_;
};

/// Within the server.
void copy(const FileInfo& from, const std::string& to);

}  // namespace relight::io::s3
