file(GLOB sources CONFIGURE_DEPENDS *.cpp)
relight_program(relight ${sources} LINK relight_bus relight_client relight_driver relight_supervisor)
