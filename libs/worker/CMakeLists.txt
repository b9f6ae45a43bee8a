relight_library(worker src/stage.cpp LINK relight_core)
