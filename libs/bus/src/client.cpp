#include "relight/bus/client.hpp"

#include <fmt/core.h>

namespace relight::bus {

Client::Client(std::string_view addresses, Channel channel, const NetworkOptions& options,
               Duration patience)
    : patience_(patience),
      network_(loop_, options),
      link_(
          network_, addresses, channel,
          {.frame = [this](SessionId, const Frame& frame) { answers_.emplace_back(frame.message); },
           .down = [this](SessionId, const std::string& reason) { break_reason_ = reason; }}) {}

std::string Client::request(std::string message) {
  // Learns whether the session has ended since the last request.
  loop_.run_once({});
  loop_.run_until([this] { return link_.session() != 0 || link_.refused(); }, patience_);
  if (link_.session() == 0) throw Error("cannot reach the cluster: " + link_.problem());
  const std::string address = link_.address();
  answers_.clear();
  break_reason_.reset();
  network_.send(link_.session(), std::move(message));
  loop_.run_until([this] { return !answers_.empty() || break_reason_; }, patience_);
  if (!answers_.empty()) return std::move(answers_.front());
  // An answer that came late would be taken for that of the next request.
  if (!break_reason_) network_.close(link_.session(), "no answer came in time");
  throw Error(fmt::format("no answer from {}: {}", address,
                          break_reason_.value_or("waited " + format_duration(patience_))));
}

}  // namespace relight::bus
