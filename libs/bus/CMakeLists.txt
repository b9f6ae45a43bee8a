relight_library(bus
  src/key.cpp
  LINK relight_wire
  PRIVATE PkgConfig::relight_zmq PkgConfig::relight_sodium)
