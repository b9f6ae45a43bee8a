#include "relight/bus/puller.hpp"

#include <algorithm>

namespace relight::bus {

Pull::Ask ask_for_blob(AppId app, const BlobId& blob) {
  return [=](std::uint64_t request, std::uint64_t offset, std::uint32_t length) {
    return wire::ReadBlobT{
        .request = request, .app = app, .blob = blob, .offset = offset, .length = length};
  };
}

Pull::Ask ask_for_block(const BlockId& block, Digest digest, std::string address) {
  return [=, address = std::move(address)](std::uint64_t request, std::uint64_t offset,
                                           std::uint32_t length) {
    return wire::ReadBlockT{.request = request,
                            .address = address,
                            .block = block,
                            .digest = digest,
                            .offset = offset,
                            .length = length};
  };
}

void Puller::start(Pull pull) {
  waiting_.push_back(std::make_shared<Progress>(Progress{std::move(pull)}));
  fill_window();
}

void Puller::receive(const wire::ChunkT& chunk, const Payload& payload) {
  const auto awaited = std::find_if(window_.begin(), window_.end(), [&](const Awaited& one) {
    return one.request == chunk.request && !one.answer;
  });
  if (awaited == window_.end()) throw wire::Malformed("a chunk that was not asked for");
  if (chunk.status == wire::ChunkStatus::ok && payload.bytes.size() != awaited->length) {
    throw wire::Malformed("a chunk of another length than was asked for");
  }
  awaited->answer = chunk;
  awaited->payload = payload;
  while (!window_.empty() && window_.front().answer) {
    const Awaited first = std::move(window_.front());
    window_.pop_front();
    deliver(first);
    fill_window();
  }
}

void Puller::fail_all(const std::string& reason) {
  // A callback may start another pull.
  while (!idle()) {
    auto pulls = std::exchange(waiting_, {});
    for (const Awaited& awaited : std::exchange(window_, {})) pulls.push_back(awaited.progress);
    for (const auto& progress : pulls) finish(*progress, wire::ChunkStatus::unavailable, reason);
  }
}

void Puller::fill_window() {
  std::vector<wire::Bulk> requests;
  while (window_.size() < limits::chunks_in_flight && !waiting_.empty()) {
    const auto progress = std::move(waiting_.front());
    waiting_.pop_front();
    if (progress->ended) continue;
    const auto length = static_cast<std::uint32_t>(
        std::min(limits::chunk_bytes, progress->pull.size - progress->asked));
    window_.push_back({++last_request_, progress, length});
    requests.push_back(progress->pull.ask(last_request_, progress->asked, length));
    progress->asked += length;
    if (progress->asked < progress->pull.size) waiting_.push_back(progress);
  }
  if (!requests.empty()) send_(wire::encode(requests));
}

void Puller::deliver(const Awaited& awaited) {
  Progress& progress = *awaited.progress;
  if (progress.ended) return;
  if (awaited.answer->status != wire::ChunkStatus::ok) {
    return finish(progress, awaited.answer->status, awaited.answer->error);
  }
  try {
    progress.pull.data(awaited.payload);
  } catch (const Error& error) {
    return finish(progress, wire::ChunkStatus::unavailable, error.what());
  }
  progress.delivered += awaited.length;
  if (progress.delivered == progress.pull.size) finish(progress, wire::ChunkStatus::ok, {});
}

void Puller::finish(Progress& progress, wire::ChunkStatus status, const std::string& error) {
  if (!std::exchange(progress.ended, true)) progress.pull.done(status, error);
}

}  // namespace relight::bus
