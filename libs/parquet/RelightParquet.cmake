# Defines relight::parquet. Read by this build and by find_package(relight), which has the sources
# too: they are compiled in the project that uses them, against the Apache Arrow that it finds.
# Without Arrow the target is empty, and a program that uses Parquet is told how to get it.
if(TARGET relight::parquet)
  return()
endif()

set(RELIGHT_ARROW "" CACHE PATH "The prefix of Apache Arrow's libparquet, for relight::parquet")
set(relight_arrow_hints ${RELIGHT_ARROW} $ENV{RELIGHT_ARROW} $ENV{CONDA_PREFIX})
find_path(RELIGHT_ARROW_INCLUDE parquet/file_reader.h HINTS ${relight_arrow_hints}
          PATH_SUFFIXES include)
find_library(RELIGHT_ARROW_PARQUET parquet HINTS ${relight_arrow_hints} PATH_SUFFIXES lib)

if(NOT RELIGHT_ARROW_INCLUDE OR NOT RELIGHT_ARROW_PARQUET)
  if(RELIGHT_ARROW)
    message(FATAL_ERROR "RELIGHT_ARROW is ${RELIGHT_ARROW}, which has no libparquet")
  endif()
  add_library(relight_parquet INTERFACE)
  target_link_libraries(relight_parquet INTERFACE relight::relight)
  add_library(relight::parquet ALIAS relight_parquet)
  return()
endif()

file(GLOB relight_parquet_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/src/*.cpp)
add_library(relight_parquet STATIC EXCLUDE_FROM_ALL ${relight_parquet_sources})
add_library(relight::parquet ALIAS relight_parquet)
set_target_properties(relight_parquet PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                                                 POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(relight_parquet INTERFACE RELIGHT_HAS_PARQUET)
# Arrow's prefix may have other versions of Relight's dependencies, so it is searched last.
target_compile_options(relight_parquet PRIVATE -O2 "-idirafter${RELIGHT_ARROW_INCLUDE}")
target_link_libraries(relight_parquet PUBLIC relight::relight PRIVATE fmt::fmt)

# conda-forge's Arrow needs the newer libstdc++, OpenSSL and others beside it. The program loads
# them from there in place of the system's, and sends them to executors as it does all libraries.
cmake_path(GET RELIGHT_ARROW_PARQUET PARENT_PATH relight_arrow_folder)
file(GLOB relight_arrow_runtime ${relight_arrow_folder}/libstdc++.so.6)
foreach(library ${RELIGHT_ARROW_PARQUET} ${relight_arrow_folder}/libarrow.so ${relight_arrow_runtime})
  target_link_libraries(relight_parquet INTERFACE "-Wl,\"${library}\"")
endforeach()
target_link_options(relight_parquet INTERFACE "LINKER:-rpath,${relight_arrow_folder}"
                    LINKER:--allow-shlib-undefined)
