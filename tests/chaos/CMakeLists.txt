relight_program(chaos_job chaos_job.cpp LINK relight::relight)
target_compile_options(chaos_job PRIVATE -O0)
relight_program(late_offer late_offer.cpp LINK relight_bus)
