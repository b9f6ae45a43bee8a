relight_program(relight-control-plane-bench main.cpp stand_ins.cpp LINK relight_bus relight_driver)
