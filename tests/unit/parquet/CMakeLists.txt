# The part of libs/parquet that needs no Arrow.
relight_test(snappy snappy_test.cpp ${PROJECT_SOURCE_DIR}/libs/parquet/src/snappy.cpp LINK snappy)
target_include_directories(snappy_test PRIVATE ${PROJECT_SOURCE_DIR}/libs/parquet/src)
