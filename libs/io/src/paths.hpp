#pragma once

#include <string>
#include <string_view>

#include "relight/io/file_system.hpp"

namespace relight::io {

inline constexpr std::string_view s3_scheme = "s3://";
inline constexpr std::string_view success_marker = "_SUCCESS";
/// Lies in a staging folder until its job is over.
inline constexpr std::string_view open_marker = "_OPEN";
/// Lies in a directory that cannot be published in one step, for as long as that takes.
inline constexpr std::string_view incomplete_marker = "_INCOMPLETE";

std::string join_path(std::string_view directory, std::string_view name);

FileSystem& local_file_system();
FileSystem& s3_file_system();

[[noreturn]] void throw_changed(const FileInfo& file);
[[noreturn]] void throw_output_exists(const std::string& directory);

}  // namespace relight::io
