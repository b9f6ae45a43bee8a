#pragma once

#include <thread>

#include "relight/bus/loop.hpp"

namespace relight::bus {

/// Runs a loop for as long as it lives. Declare it after all that the loop's callbacks use.
class LoopThread {
 public:
  explicit LoopThread(Loop& loop) : loop_(loop), thread_([&loop] { loop.run(); }) {}
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() {
    loop_.stop();
    thread_.join();
  }

 private:
  Loop& loop_;
  std::thread thread_;
};

}  // namespace relight::bus
