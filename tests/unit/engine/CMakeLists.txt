relight_test(engine codec_test.cpp decimal_test.cpp tables_test.cpp LINK relight_engine)
