relight_library(dispatcher
  attempts.cpp dispatcher.cpp exclusion.cpp executors.cpp message_size.cpp outcomes.cpp
  placement.cpp stages.cpp stragglers.cpp task_queue.cpp validate.cpp
  LINK relight_core relight_wire)
relight_add_subdirectory(services/dispatcher/shell)
