#include "output.hpp"

#include <algorithm>

#include <sys/ioctl.h>
#include <unistd.h>

namespace relight::executor {
namespace {

constexpr Duration time_per_line = std::chrono::milliseconds{1};
constexpr Duration output_burst = 10'000 * time_per_line;
/// A long line counts as several.
constexpr std::size_t bytes_per_line = 256;
/// A longer one is broken.
constexpr std::size_t max_line_bytes = 16 * KiB;
constexpr std::size_t kept_tail_bytes = 2 * KiB;

void append_to_tail(std::string& tail, std::string_view bytes) {
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), kept_tail_bytes));
  tail.erase(0, tail.size() - std::min(tail.size(), kept_tail_bytes));
}

bool same_task(const wire::TaskOutputT& one, const wire::TaskOutputT& other) {
  return one.node == other.node && one.partition == other.partition;
}

}  // namespace

bool OutputAllowance::admit(std::size_t line_bytes, Time now) {
  paid_until_ = std::max(paid_until_, now);
  if (paid_until_ - now >= output_burst) {
    ++dropped_;
    return false;
  }
  paid_until_ += static_cast<Duration::rep>(1 + (line_bytes / bytes_per_line)) * time_per_line;
  return true;
}

OutputRelay::OutputRelay(bus::Loop& loop, std::shared_ptr<OutputAllowance> allowance, Label label,
                         std::function<void(wire::TaskOutputT)> emit)
    : allowance_(std::move(allowance)), label_(std::move(label)), emit_(std::move(emit)) {
  for (Stream& stream : streams_) {
    stream.watch = loop.watch(stream.pipe.read_end.get(), [this, &stream] { read(stream); });
  }
}

void OutputRelay::read() {
  for (Stream& stream : streams_) read(stream);
}

void OutputRelay::read(Stream& stream) {
  // A worker starts no task while its pipes hold anything, so these bytes are the running task's.
  int waiting = 0;
  if (ioctl(stream.pipe.read_end.get(), FIONREAD, &waiting) != 0 || waiting == 0) return;
  wire::TaskOutputT label = label_();
  label.to_stderr = &stream == &streams_[1];
  std::string bytes(waiting, '\0');
  bytes.resize(std::max<ssize_t>(0, ::read(stream.pipe.read_end.get(), bytes.data(), waiting)));

  if (!same_task(label, stream.open_line)) {
    pass_on(stream, true);
    if (label.to_stderr) last_errors_.clear();
  }
  if (label.to_stderr) append_to_tail(last_errors_, bytes);
  if (label.node != 0) append_to_tail(tails_[label.partition], bytes);
  label.text = std::move(stream.open_line.text) + bytes;
  stream.open_line = std::move(label);
  pass_on(stream, false);
}

void OutputRelay::pass_on(Stream& stream, bool whole) {
  if (stream.open_line.text.empty()) return;
  const std::string text = std::exchange(stream.open_line.text, {});
  wire::TaskOutputT message = stream.open_line;
  const Time now = Clock::now();
  std::string_view rest = text;
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), max_line_bytes));
    if (line.size() == rest.size() && !whole) break;
    rest.remove_prefix(line.size());
    if (rest.starts_with('\n')) rest.remove_prefix(1);
    if (!allowance_->admit(line.size(), now)) continue;
    if (message.text.empty()) message.dropped_lines = allowance_->take_dropped();
    message.text.append(line).push_back('\n');
  }
  stream.open_line.text = rest;
  if (!message.text.empty()) emit_(std::move(message));
}

void OutputRelay::flush(bool batch_ends) {
  for (Stream& stream : streams_) pass_on(stream, true);
  if (batch_ends) tails_.clear();
  if (const std::uint32_t dropped = batch_ends ? allowance_->take_dropped() : 0) {
    wire::TaskOutputT notice = label_();
    notice.dropped_lines = dropped;
    emit_(std::move(notice));
  }
}

std::string OutputRelay::take_tail(Partition partition) {
  auto tail = tails_.extract(partition);
  if (!tail) return {};
  return (tail.mapped().size() == kept_tail_bytes ? "[...] " : "") + tail.mapped();
}

std::string OutputRelay::last_errors() const {
  if (!same_task(label_(), streams_[1].open_line)) return {};
  return last_errors_.substr(0, last_errors_.find_last_not_of('\n') + 1);
}

}  // namespace relight::executor
