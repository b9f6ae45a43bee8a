relight_program(driver-scenarios scenarios.cpp LINK relight::relight)
target_compile_options(driver-scenarios PRIVATE -O0)
