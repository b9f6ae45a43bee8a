relight_library(executor catalogue.cpp executor.cpp reports.cpp slots.cpp LINK relight_wire)
relight_add_subdirectory(services/executor/shell)
