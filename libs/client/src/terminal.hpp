#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "relight/client/session.hpp"
#include "relight/wire/driver.hpp"

namespace relight::client {

/// What a driver shows its user: task output, notices and a progress bar. Any thread may call it.
class Terminal {
 public:
  /// A console with no `write` stands for the process's own streams.
  Terminal(Console console, bool want_bar);

  /// Each line goes to the stream that its task wrote it to. On standard error it is labelled; on
  /// standard output only where a person is watching, so that piped results stay as printed.
  void print(const std::deque<wire::TaskOutputT>& output);

  /// Says why a job is held up, unless that is what was said of it last.
  void notice(std::uint32_t job, const std::string& text);
  /// A notice about the whole application.
  void say(const std::string& text);
  /// The bar shows one job at a time: the first to ask, until it is done.
  void draw(std::uint32_t job, const wire::JobProgressT& progress, Duration elapsed);
  void done(std::uint32_t job);

  bool has_bar() const { return has_bar_; }

 private:
  void show_bar(std::string line);

  Console console_;
  bool label_stdout_;
  bool has_bar_;

  std::mutex mutex_;
  std::optional<std::uint32_t> bar_job_;
  std::string bar_;
  std::map<std::uint32_t, std::string> notices_;
};

}  // namespace relight::client
