if(NOT RELIGHT_PYTHON)
  return()
endif()

add_library(relight_compiler_headers INTERFACE)
target_include_directories(relight_compiler_headers INTERFACE include)

if(NOT RELIGHT_COMPILER)
  return()
endif()

find_path(RELIGHT_XBYAK_DIR xbyak/xbyak.h)
if(NOT RELIGHT_XBYAK_DIR)
  message(FATAL_ERROR "Compiling Python functions needs Xbyak: install libxbyak-dev, "
                      "or build without that with -DRELIGHT_COMPILER=OFF")
endif()

# A Python worker loads this when it first compiles a function.
add_library(relight_compiler MODULE src/arithmetic.cpp src/emitter.cpp src/fast_paths.cpp
            src/generate.cpp src/simplify.cpp)
set_target_properties(relight_compiler PROPERTIES OUTPUT_NAME relight-compiler UNITY_BUILD ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/relight)
target_include_directories(relight_compiler SYSTEM PRIVATE ${RELIGHT_XBYAK_DIR})
target_link_libraries(relight_compiler PRIVATE relight_compiler_headers Boost::headers)
relight_set_warnings(relight_compiler)
