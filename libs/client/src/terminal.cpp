#include "terminal.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

namespace relight::client {
namespace {

constexpr std::size_t bar_cells = 20;
/// A line that wraps cannot be redrawn.
constexpr std::size_t bar_columns = 79;

void write_to_stream(std::string_view text, bool to_stderr) {
  std::FILE* stream = to_stderr ? stderr : stdout;
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

std::string with_label(std::string_view label, std::string_view text) {
  std::string labelled;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    labelled += fmt::format("{}{}\n", label, line);
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return labelled;
}

std::string bar_line(std::uint32_t job, const wire::JobProgressT& progress, Duration elapsed) {
  const std::uint64_t done = std::min(progress.done, progress.tasks);
  const std::size_t filled = progress.tasks == 0 ? 0 : bar_cells * done / progress.tasks;
  std::string line =
      fmt::format("job {} [{:{}}] {}/{} tasks  {:.0f} s", job, std::string(filled, '='), bar_cells,
                  done, progress.tasks, std::chrono::duration<double>(elapsed).count());
  for (const wire::StageProgressT& stage : progress.running_stages) {
    const std::string part = fmt::format("  {} {}/{}", stage.name, stage.done, stage.tasks);
    if (line.size() + part.size() <= bar_columns) line += part;
  }
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return line;
}

}  // namespace

Terminal::Terminal(Console console, bool want_bar)
    : console_(std::move(console)), label_stdout_(console_.interactive) {
  if (!console_.write) {
    console_ = {.write = write_to_stream, .interactive = isatty(STDERR_FILENO) == 1};
    label_stdout_ = isatty(STDOUT_FILENO) == 1;
  }
  has_bar_ = want_bar && console_.interactive;
}

void Terminal::print(const std::deque<wire::TaskOutputT>& output) {
  if (output.empty()) return;
  const std::scoped_lock lock{mutex_};
  show_bar({});
  for (const wire::TaskOutputT& lines : output) {
    const std::string label = fmt::format("[stage {} task {}] ", lines.node, lines.partition);
    if (lines.dropped_lines != 0) {
      console_.write(
          fmt::format("{}({} lines left out: tasks print too fast)\n", label, lines.dropped_lines),
          true);
    }
    console_.write(with_label(lines.to_stderr || label_stdout_ ? label : "", lines.text),
                   lines.to_stderr);
  }
}

void Terminal::notice(std::uint32_t job, const std::string& text) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(notices_[job], text) == text || text.empty()) return;
  show_bar({});
  console_.write(fmt::format("relight: job {}: {}\n", job, text), true);
}

void Terminal::say(const std::string& text) {
  const std::scoped_lock lock{mutex_};
  show_bar({});
  console_.write(fmt::format("relight: {}\n", text), true);
}

void Terminal::draw(std::uint32_t job, const wire::JobProgressT& progress, Duration elapsed) {
  const std::scoped_lock lock{mutex_};
  if (!has_bar_ || bar_job_.value_or(job) != job) return;
  bar_job_ = job;
  show_bar(bar_line(job, progress, elapsed));
}

void Terminal::done(std::uint32_t job) {
  const std::scoped_lock lock{mutex_};
  notices_.erase(job);
  if (bar_job_ != job) return;
  bar_job_.reset();
  show_bar({});
}

// Overwrites with spaces, since notebooks know "\r" but no escape sequence that erases.
void Terminal::show_bar(std::string line) {
  if (line == bar_) return;
  console_.write(fmt::format("\r{:{}}\r", line, std::max(line.size(), bar_.size())), true);
  bar_ = std::move(line);
}

}  // namespace relight::client
