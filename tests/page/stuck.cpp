// A job whose task is stuck until a file appears, in the way that the first argument names. It
// prints how many of the task's system calls were disturbed meanwhile.

#include <chrono>
#include <cmath>
#include <iostream>
#include <thread>

#include <relight/relight.hpp>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace {

int open_drained_socket() {
  int ends[2] = {};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  std::thread{[from = ends[1]] {
    for (char bytes[4096]; read(from, bytes, sizeof bytes) > 0;) {
    }
  }}.detach();
  return ends[0];
}

/// Returns whether the call was cut short.
bool pause_briefly(const std::string& how) {
  const auto start = std::chrono::steady_clock::now();
  if (how == "sleep") {
    if (usleep(300'000) != 0) return true;  // Stuck in sleep.
  } else if (how == "epoll") {
    static const int nothing = epoll_create1(0);
    epoll_event event{};
    if (epoll_wait(nothing, &event, 1, 300) != 0) return true;  // Stuck in epoll.
  } else if (how == "write") {
    static const int drained = open_drained_socket();
    static const std::string bytes(std::size_t{8} << 20, 'x');
    return write(drained, bytes.data(), bytes.size()) != std::ssize(bytes);  // Stuck in write.
  } else {
    static volatile double sum = 1;
    for (int i = 0; i < 20'000'000; ++i) sum = std::sqrt(sum + i);  // Stuck in spin.
    return false;
  }
  return std::chrono::steady_clock::now() - start < std::chrono::milliseconds{300};
}

}  // namespace

int main(int /*argc*/, char** argv) {
  relight::Context ctx;
  const auto wait = [](const std::pair<std::string, relight::Values<std::int64_t>>& group,
                       const std::string& how, const std::string& gate) {
    int disturbed = 0;
    while (group.first == "hot" && access(gate.c_str(), F_OK) != 0) {
      disturbed += pause_briefly(how) ? 1 : 0;  // Called from here.
    }
    return disturbed;
  };
  const auto orders = ctx.range(0, 100'000, 4).map([](std::int64_t n) {
    return std::pair{n % 5 < 3 ? std::string{"hot"} : std::to_string(n), n};
  });
  std::cout << orders.set_name("orders")
                   .group_by_key(8)
                   .map(relight::bind(wait, std::string{argv[1]}, std::string{argv[2]}))
                   .sum()
            << '\n';
}
