relight_program(relight-bench relight_bench.cpp LINK relight::relight fmt::fmt)
