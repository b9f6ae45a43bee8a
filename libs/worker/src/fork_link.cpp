#include "relight/worker/fork_link.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <sys/socket.h>
#include <unistd.h>

#include "relight/core/error.hpp"

namespace relight::worker {
namespace {

constexpr std::size_t max_descriptors = inbox_memory;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> bytes{};
};

}  // namespace

std::pair<Fd, Fd> make_packet_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot make a socket for a fork server");
  }
  return {Fd{ends[0]}, Fd{ends[1]}};
}

bool send_packet(int socket, std::string_view bytes, std::span<const int> descriptors) {
  RELIGHT_CHECK(!bytes.empty() && descriptors.size() <= max_descriptors);
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    auto* header = static_cast<cmsghdr*>(message.msg_control);
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

std::optional<Packet> receive_packet(int socket) {
  ssize_t size = 0;
  // ECONNRESET comes once, if the peer left packets unread. Those that it sent still follow.
  while ((size = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC)) < 0) {
    if (errno != EINTR && errno != ECONNRESET) break;
  }
  if (size <= 0) return std::nullopt;
  Packet packet{.bytes = std::string(size, '\0')};
  iovec data{packet.bytes.data(), packet.bytes.size()};
  Control control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != size) return std::nullopt;
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    std::vector<int> received((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(received.data(), CMSG_DATA(header), received.size() * sizeof(int));
    for (const int fd : received) packet.descriptors.emplace_back(fd);
  }
  return packet;
}

}  // namespace relight::worker
