find_package(cppzmq REQUIRED)

relight_library(bus
  src/address.cpp src/busy_wait.cpp src/client.cpp src/curve.cpp src/hosts.cpp src/key.cpp
  src/leader_link.cpp src/listener.cpp src/loop.cpp src/network.cpp src/resolver.cpp src/socket.cpp
  src/switchboard.cpp
  LINK relight_wire
  PRIVATE PkgConfig::relight_zmq PkgConfig::relight_sodium)
