relight_test(core core_test.cpp LINK relight_core relight_wire)
