relight_library(engine
  src/buffer.cpp src/combiner.cpp src/decimal.cpp src/entry.cpp src/group_store.cpp src/grouper.cpp
  src/hyperloglog.cpp src/joiner.cpp src/key_sampler.cpp src/key_table.cpp src/lifetime.cpp src/memory_share.cpp
  src/shuffle.cpp src/sorter.cpp src/spill.cpp
  LINK relight_core)
# The engine calls the worker's interfaces, and needs none of its code.
target_include_directories(relight_engine
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libs/worker/include>)
