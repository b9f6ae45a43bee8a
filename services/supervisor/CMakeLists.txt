relight_program(relight-supervisor layout.cpp main.cpp supervisor.cpp LINK relight_supervisor)
