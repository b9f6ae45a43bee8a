relight_program(relight-executor
  blob_cache.cpp block_server.cpp data_plane.cpp detached_drivers.cpp
  fetch.cpp folder.cpp launch.cpp main.cpp
  metrics.cpp output.cpp peers.cpp resources.cpp shell.cpp worker_process.cpp worker_socket.cpp
  workers.cpp
  LINK relight_blocks relight_bus relight_executor relight_mailbox relight_metrics)
