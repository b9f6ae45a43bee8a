relight_test(driver driver_test.cpp LINK relight_driver)
