relight_program(chaos_job chaos_job.cpp LINK relight::relight)
target_compile_options(chaos_job PRIVATE -O0)
