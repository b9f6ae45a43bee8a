pkg_check_modules(relight_hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(relight_hiredis_ssl QUIET IMPORTED_TARGET hiredis_ssl openssl>=3)

relight_library(state src/lease.cpp src/recorder.cpp src/redis.cpp src/redis_tls.cpp
  src/redis_url.cpp src/store.cpp
  LINK relight_wire PRIVATE PkgConfig::relight_hiredis)
if(relight_hiredis_ssl_FOUND)
  target_link_libraries(relight_state PRIVATE PkgConfig::relight_hiredis_ssl)
  target_compile_definitions(relight_state PRIVATE RELIGHT_REDIS_TLS)
endif()
