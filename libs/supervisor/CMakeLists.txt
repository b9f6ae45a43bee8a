relight_library(supervisor src/launch.cpp src/shape.cpp LINK relight_core)
