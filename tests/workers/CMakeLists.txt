add_library(relight-test-library SHARED library.cpp)
relight_set_warnings(relight-test-library)

relight_program(relight-test-tasks tasks.cpp LINK relight::relight relight-test-library)
# Stack traces need the lines.
target_compile_options(relight-test-tasks PRIVATE -O0 -g1)

relight_program(relight-test-globals globals.cpp LINK relight::relight relight-test-library)
relight_program(relight-test-constructors constructors.cpp LINK relight::relight)
target_compile_options(relight-test-constructors PRIVATE -O0)

relight_program(relight-test-skew skew.cpp LINK relight::relight)
target_compile_options(relight-test-skew PRIVATE -O0)

relight_program(relight-test-sharing sharing.cpp LINK relight::relight)
target_compile_options(relight-test-sharing PRIVATE -O0)
