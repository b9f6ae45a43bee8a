relight_test(dispatcher parts_test.cpp placement_test.cpp retry_test.cpp rig.cpp session_test.cpp
             gang_test.cpp needs_test.cpp
             LINK relight_dispatcher)
