relight_program(files-job files_job.cpp LINK relight::relight)
target_compile_options(files-job PRIVATE -O0)
