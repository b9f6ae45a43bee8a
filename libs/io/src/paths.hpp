#pragma once

#include <string>
#include <string_view>

#include "relight/core/error.hpp"
#include "relight/io/file_system.hpp"

namespace relight::io {

inline constexpr std::string_view success_marker = "_SUCCESS";
/// How the name of a staging folder starts.
inline constexpr std::string_view staging_prefix = ".relight-";
/// Exists in a staging folder until its job is over.
inline constexpr std::string_view open_marker = "_OPEN";
/// Exists in an output directory while its files are replaced one by one. It is made before the
/// first change and removed after the last, and list_inputs() refuses the directory meanwhile,
/// unless the marker holds the list of a TableChange.
inline constexpr std::string_view incomplete_marker = "_INCOMPLETE";

std::string join_path(std::string_view directory, std::string_view name);

/// What precedes the last slash, or "" if there is none.
inline std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}
inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Whether `path` is relative and stays below its directory: no name in it is empty, "." or "..".
bool is_inner_path(std::string_view path);

/// Removes and returns what precedes the first null byte, and removes that byte.
std::string_view take_field(std::string_view& fields);

/// Whether a save in this mode is a TableChange.
inline bool adds_to_table(SaveMode mode) {
  return mode == SaveMode::append || mode == SaveMode::overwrite_partitions;
}

/// Whether a file directly in an output directory has a name that Relight, Spark or Hadoop gives to
/// a job's output: `_SUCCESS`, `part-00000`, `part-r-00000.gz`, or the `.NAME.crc` of one of those.
/// SaveMode::replace_parts removes these files and no others.
bool is_job_output(std::string_view name);

/// A guess, by which S3 is asked early what only a directory needs.
inline bool is_named_like_directory(std::string_view path) {
  const std::string_view name = name_of(path);
  return name.find('.') == std::string_view::npos && !name.starts_with('_') && !is_job_output(name);
}

/// A resolved path keeps the scheme that the user wrote: s3://, s3a:// or s3n://.
inline bool is_s3_path(std::string_view resolved) { return resolved.starts_with("s3"); }

FileSystem& local_file_system();
FileSystem& s3_file_system();

/// A server has rejected a request, and would reject it again.
class AccessDenied : public Error {
 public:
  using Error::Error;
};

/// Throws a FatalError if the range reaches past the file's end.
void require_within(const FileInfo& file, std::uint64_t offset, std::uint64_t size);

[[noreturn]] void throw_changed(const FileInfo& file);
[[noreturn]] void throw_incomplete(std::string_view directory);
[[noreturn]] void throw_output_exists(const std::string& directory);

}  // namespace relight::io
