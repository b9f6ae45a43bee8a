#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "relight/io/file_system.hpp"
#include "relight/io/output.hpp"

namespace relight::io {

/// By the name's extension.
Compression compression_of(std::string_view path);
std::string_view extension_of(Compression compression);

/// Decompresses as the name says. Throws if that names a compression that Relight lacks.
std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> stored, const std::string& path);
std::unique_ptr<ByteSink> compress(std::unique_ptr<ByteSink> stored, Compression compression);

}  // namespace relight::io
