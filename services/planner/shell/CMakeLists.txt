relight_program(relight-planner admin.cpp chunk_cache.cpp exchange.cpp gateway.cpp leader.cpp main.cpp metrics.cpp relay.cpp
  LINK relight_planner relight_planner_web relight_replica)
