relight_library(io
  src/binary.cpp src/compression.cpp src/file_system.cpp src/lines.cpp src/listing.cpp src/local.cpp
  src/object_file.cpp src/output.cpp src/s3.cpp src/splits.cpp src/window.cpp
  LINK relight_core
  PRIVATE ZLIB::ZLIB PkgConfig::relight_zstd)
