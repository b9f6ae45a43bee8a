relight_program(relight-dispatcher leader.cpp main.cpp metrics.cpp
  LINK relight_dispatcher relight_replica)
