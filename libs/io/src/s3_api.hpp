#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "http.hpp"
#include "relight/io/file_system.hpp"

/// S3's operations, on paths of the form SCHEME://BUCKET/KEY. Each is signed and retried, and one
/// that changes something returns only once the server has confirmed the change.
namespace relight::io::s3 {

struct Call {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  HttpHeaders headers;
  std::string_view body;
};

/// For GET and HEAD. Returns the last response, which may be a failure.
HttpResponse attempt(const Call& call);
/// Throws AccessDenied if the server rejects the request, and an Error if the failure may pass.
[[noreturn]] void throw_failure(const Call& call, const HttpResponse& response);

std::string_view key_of(std::string_view path);
/// An ETag without its quotes, which some servers leave out in places.
std::string version_of(std::string_view etag);

/// The object with exactly this key, if there is one.
std::optional<FileInfo> head(const std::string& path);
/// The same for an object that may be empty. All of those have one ETag, so this adds to the
/// version what tells one put() from the next.
std::optional<FileInfo> head_marker(const std::string& path);

enum class Depth {
  /// Keys with a further slash are grouped into one directory each, whose path ends in a slash.
  children,
  all,
  /// At least one object, if there is any.
  first,
};

/// Visits the objects whose path starts with `prefix`.
void list(const std::string& prefix, Depth depth, const std::function<void(FileInfo)>& visit);

/// Uploads an object in one request, with a checksum that the server verifies.
void put(const std::string& path, std::string_view content);
/// The object need not exist.
void remove(const std::string& path);
/// Has the server copy an object within its bucket.
void copy(const FileInfo& from, const std::string& to);

/// Destroying it before complete() aborts the upload. In case the process is killed, an object
/// notes the upload while it lasts, so that whoever clears that folder can abort it.
class MultipartUpload {
 public:
  /// An upload's parts all come from add_part(), or all from copy_part().
  enum class Parts { uploaded, copied };

  /// Does nothing unless `path` is the note of an upload.
  static void abort_if_noted_in(const std::string& path);

  /// The note's name is `note_beside` with a suffix.
  MultipartUpload(std::string path, const std::string& note_beside, Parts parts = Parts::uploaded);
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;
  ~MultipartUpload();

  /// With a checksum that the server verifies.
  void add_part(std::string_view content);
  void copy_part(const std::string& from, std::uint64_t begin, std::uint64_t end);
  std::size_t parts() const { return parts_.size(); }
  void complete();

 private:
  struct Part {
    std::string version;
    /// Empty for a copied part.
    std::string checksum;
  };

  Call next_part_call() const;

  std::string path_;
  std::string note_;
  /// Stored in the object's metadata, to tell it from any other object with this key.
  std::string tag_;
  std::string id_;
  std::vector<Part> parts_;
};

}  // namespace relight::io::s3
