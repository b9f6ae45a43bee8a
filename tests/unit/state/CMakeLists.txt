relight_test(state state_test.cpp LINK relight_state)
