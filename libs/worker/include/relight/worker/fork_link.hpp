#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relight/core/file.hpp"
#include "relight/worker/mailbox.hpp"

/// The packets between an executor and a fork server.
///
/// 1. The executor starts a worker with `fork_socket` and `fork_variable`. Once that has loaded its
///    runtime, it leaves a copy of itself behind as the server, and goes on as any worker.
/// 2. The server sends its pid. Unless it is for one application only, ForkOptions::any_directory
///    and its argv[0] follow, each after a space. A worker that cannot leave a server sends the pid
///    0.
/// 3. For each packet that the server gets, it forks a *blank worker*. That sends its own pid, with
///    a socket of its own.
/// 4. On that socket the executor sends the working directory, a null character and the value of
///    `driver_path_variable`, with a worker's descriptors from standard output on.
namespace relight::worker {

inline constexpr int fork_socket = inbox_memory + 1;
/// Holds the executor's pid.
inline constexpr const char* fork_variable = "RELIGHT_FORKS_FOR";
/// The one variable in which the applications that share a server may differ.
inline constexpr const char* driver_path_variable = "RELIGHT_DRIVER_PATH";

struct Packet {
  std::string bytes;
  std::vector<Fd> descriptors;
};

/// Both ends are closed on exec.
std::pair<Fd, Fd> make_packet_sockets();

/// Never blocks, and returns whether it has sent the packet. `bytes` must not be empty.
bool send_packet(int socket, std::string_view bytes, std::span<const int> descriptors = {});

/// Blocks. Returns nothing once the other end is closed.
std::optional<Packet> receive_packet(int socket);

}  // namespace relight::worker
