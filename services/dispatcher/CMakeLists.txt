relight_library(dispatcher
  dispatcher.cpp executor_table.cpp health_tracker.cpp placement.cpp planner_link.cpp pool.cpp
  stage.cpp task_queue.cpp task_scheduler.cpp task_set_manager.cpp waits.cpp
  barriers.cpp demand.cpp gang_placement.cpp stage_gangs.cpp
  LINK relight_core relight_wire)
relight_add_subdirectory(services/dispatcher/shell)
