relight_program(relight-bench relight_bench.cpp LINK relight::relight fmt::fmt)

relight_program(relight-bench-files files_bench.cpp LINK relight::relight)
set_target_properties(relight-bench-files PROPERTIES EXCLUDE_FROM_ALL ON)
add_subdirectory(control_plane)

foreach(name memory operations)
  relight_program(relight-bench-${name} ${name}_bench.cpp LINK relight::relight fmt::fmt)
  set_target_properties(relight-bench-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()
