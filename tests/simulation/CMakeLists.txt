relight_program(relight-simulator
  driver_process.cpp executor_process.cpp faults.cpp leaders.cpp main.cpp model_worker.cpp
  oracle.cpp program.cpp simulation.cpp story.cpp world.cpp
  LINK relight_dispatcher relight_driver relight_executor relight_planner)
add_test(NAME simulation COMMAND relight-simulator --seeds 2000)
set_tests_properties(simulation PROPERTIES TIMEOUT 600)
