#include "paths.hpp"
#include "relight/core/error.hpp"

namespace relight::io {

FileSystem& s3_file_system() { throw Error("s3:// paths are not supported yet"); }

}  // namespace relight::io
