# Optimised as a user's program is, so that its functions are inlined. scripts/test-page builds it.
relight_program(relight-test-stuck stuck.cpp LINK relight::relight)
target_compile_options(relight-test-stuck PRIVATE -O2 -g1)
set_target_properties(relight-test-stuck PROPERTIES EXCLUDE_FROM_ALL ON)
