relight_library(replica src/replica.cpp src/replica_metrics.cpp
  LINK relight_bus relight_metrics relight_state)
