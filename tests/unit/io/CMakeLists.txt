relight_test(io listing_test.cpp output_test.cpp readers_test.cpp tables_test.cpp LINK relight_io)
