# What Relight's libraries link to. Read by this build and by find_package(relight).
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

pkg_check_modules(relight_zmq REQUIRED IMPORTED_TARGET GLOBAL libzmq)

pkg_check_modules(relight_xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

pkg_check_modules(relight_sodium REQUIRED IMPORTED_TARGET GLOBAL libsodium)

find_package(ZLIB REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(relight_zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
