relight_test(blocks blocks_test.cpp LINK relight_blocks)
