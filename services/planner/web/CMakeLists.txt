# The files in page/ become string literals in the program.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(literals "")
foreach(file IN LISTS page_files)
  cmake_path(GET file FILENAME name)
  file(READ ${file} content)
  string(APPEND literals "{\"/${name}\", R\"page(${content})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@literals@" @ONLY)

relight_library(planner_web api.cpp findings.cpp shown_stage.cpp site.cpp stage_json.cpp
  LINK relight_planner relight_bus relight_metrics
  PRIVATE PkgConfig::relight_sodium)
target_include_directories(relight_planner_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Its answers are small and rare, and the JSON library is slow to optimise.
target_compile_options(relight_planner_web PRIVATE -O1)
