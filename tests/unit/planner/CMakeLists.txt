file(GLOB sources CONFIGURE_DEPENDS *.cpp)
relight_test(planner ${sources} LINK relight_planner relight_planner_web)
set_target_properties(planner_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
