# What both ends of the link between executor and worker use.
relight_library(mailbox src/fork_link.cpp src/framed_socket.cpp src/mailbox.cpp LINK relight_core)

relight_library(worker
  src/attempt.cpp src/broadcast_cache.cpp src/checkpoint.cpp src/crash.cpp src/executor_link.cpp
  src/fetched_chunks.cpp src/fork_server.cpp src/piece_block.cpp src/read_ahead.cpp src/serve.cpp
  src/stage.cpp src/task_meter.cpp
  LINK relight_core
  PRIVATE relight_blocks relight_io relight_mailbox relight_wire relight::backtrace)
