relight_test(dispatcher placement_test.cpp retry_test.cpp rig.cpp session_test.cpp
             LINK relight_dispatcher)
