# The state machine alone, which the simulator also runs.
relight_library(driver src/driver.cpp src/job_results.cpp LINK relight_wire)
target_include_directories(relight_driver PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/src>)
