#include "executor_link.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/units.hpp"

namespace relight::worker {
namespace {

/// Larger outcomes would fill the mailbox, and are worth a system call anyway.
constexpr std::size_t longest_letter = 8 * KiB;
constexpr std::size_t kept_blobs = 32;
constexpr timeval idle_time{.tv_sec = 5};

void tell(FramedSocket& socket, wire::FromWorker message) {
  std::vector<wire::FromWorker> messages;
  messages.push_back(std::move(message));
  socket.send(wire::encode(messages));
}

/// Nothing if the executor has closed the socket.
template <class Message>
std::optional<Message> await(FramedSocket& socket) {
  std::optional<std::string_view> frame;
  for (bool trimmed = false; !(frame = socket.next_frame());) {
    const auto received = socket.receive();
    if (received == FramedSocket::Received::end) return std::nullopt;
    // The socket's timeout has passed, so this worker is idle.
    if (received == FramedSocket::Received::nothing && !std::exchange(trimmed, true))
      malloc_trim(0);
  }
  auto messages = wire::decode<wire::ToWorker>(*frame);
  RELIGHT_CHECK(messages.size() == 1 && std::holds_alternative<Message>(messages.front()));
  return std::get<Message>(std::move(messages.front()));
}

template <class Answer>
Answer ask(FramedSocket& socket, wire::FromWorker request) {
  tell(socket, std::move(request));
  std::optional<Answer> answer = await<Answer>(socket);
  if (!answer) throw Error("the worker has lost its executor");
  return std::move(*answer);
}

bool output_is_waiting() {
  std::fflush(stdout);
  std::array<pollfd, 2> pipes{{{stdout_pipe, POLLIN}, {stderr_pipe, POLLIN}}};
  return poll(pipes.data(), pipes.size(), 0) > 0 &&
         ((pipes[0].revents | pipes[1].revents) & POLLIN) != 0;
}

}  // namespace

ExecutorLink::ExecutorLink()
    : tasks_(Fd{task_socket}), data_(Fd{data_socket}), mailbox_(Fd{mailbox_memory}.get()) {
  for (const int fd : {task_socket, data_socket, stdout_pipe, stderr_pipe}) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  setsockopt(task_socket, SOL_SOCKET, SO_RCVTIMEO, &idle_time, sizeof idle_time);
  settings_ = ask<wire::SetUpWorkerT>(tasks_, wire::WorkerReadyT{.protocol = protocol});
}

std::optional<wire::RunTasksT> ExecutorLink::next_batch() {
  if (posted_since_ring_) ring();
  return await<wire::RunTasksT>(tasks_);
}

void ExecutorLink::ring() {
  static const std::string frame = wire::encode<wire::FromWorker>({wire::RingT{}});
  tasks_.send(frame);
  posted_since_ring_ = false;
}

void ExecutorLink::report(wire::FinishedT finished) {
  if (output_is_waiting()) ask<wire::OutputTakenT>(tasks_, wire::PrintedT{});
  const bool bulky = std::ranges::any_of(finished.contents, [](const wire::BlockContentT& content) {
    return content.bytes.size() > longest_letter;
  });
  const std::string letter = bulky ? std::string{} : wire::encode_table(finished);
  const auto posted =
      bulky || letter.size() > longest_letter ? Mailbox::Posted::no_room : mailbox_.post(letter);
  posted_since_ring_ = posted == Mailbox::Posted::quietly;
  if (posted == Mailbox::Posted::ring) ring();
  if (posted == Mailbox::Posted::no_room) tell(tasks_, std::move(finished));
  release_old_blobs();
}

wire::FetchedT ExecutorLink::fetch(NodeId node, std::vector<Partition> partitions) {
  return ask<wire::FetchedT>(data_,
                             wire::FetchT{.node = node, .partitions = std::move(partitions)});
}

std::string_view ExecutorLink::blob(const BlobId& id) {
  Blob& blob = held_blob(id);
  if (!blob.mapping) blob.mapping.emplace(blob.path);
  return blob.mapping->bytes();
}

std::string ExecutorLink::blob_path(const BlobId& id) { return held_blob(id).path; }

ExecutorLink::Blob& ExecutorLink::held_blob(const BlobId& id) {
  auto held = blobs_.find(id);
  for (int tries_left = 3; held == blobs_.end();) {
    const auto fetched = ask<wire::BlobFetchedT>(data_, wire::FetchBlobT{.blob = id});
    if (!fetched.error.empty()) throw Error(fetched.error);
    const std::string path = settings_.scratch_directory + "/" + to_hex(id);
    if (link(fetched.path.c_str(), path.c_str()) == 0) {
      held = blobs_.emplace(id, Blob{path}).first;
    } else if (errno != ENOENT || --tries_left == 0) {
      throw_errno("cannot link to " + fetched.path);
    }
  }
  held->second.last_use = ++blob_uses_;
  return held->second;
}

void ExecutorLink::release_old_blobs() {
  if (blobs_.size() <= kept_blobs) return;
  std::vector<std::uint64_t> uses;
  for (const auto& [id, blob] : blobs_) uses.push_back(blob.last_use);
  std::ranges::sort(uses, std::greater{});
  std::erase_if(blobs_, [&](const auto& held) {
    if (held.second.last_use > uses[kept_blobs]) return false;
    unlink(held.second.path.c_str());
    return true;
  });
}

}  // namespace relight::worker
