#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "relight/bus/loop.hpp"
#include "relight/core/process.hpp"
#include "relight/wire/executor.hpp"

namespace relight::executor {

/// How much the workers of one application may print: a burst, and then a steady rate.
class OutputAllowance {
 public:
  /// A line that is refused is counted.
  bool admit(std::size_t line_bytes, Time now);
  std::uint32_t take_dropped() { return std::exchange(dropped_, 0); }

 private:
  /// When all that was admitted would have been printed, at the steady rate.
  Time paid_until_;
  std::uint32_t dropped_ = 0;
};

/// Turns what one worker prints into TaskOutput.
class OutputRelay {
 public:
  /// Gives a message that names the task that is running.
  using Label = std::function<wire::TaskOutputT()>;

  OutputRelay(bus::Loop& loop, std::shared_ptr<OutputAllowance> allowance, Label label,
              std::function<void(wire::TaskOutputT)> emit);

  const Pipe& stdout_pipe() const { return streams_[0].pipe; }
  const Pipe& stderr_pipe() const { return streams_[1].pipe; }

  /// Empties the pipes.
  void read();
  /// Passes on lines that lack their end. If the `batch_ends`, also says how many were dropped.
  void flush(bool batch_ends);
  /// The end of what the running task has written to standard error.
  std::string last_errors() const;
  /// The end of all that the batch's task for the partition has printed, however fast. Call it
  /// when that task has ended.
  std::string take_tail(Partition partition);

 private:
  struct Stream {
    /// Both ends stay open here, so that the pipe never hangs up.
    Pipe pipe = make_pipe();
    /// Its text is the line that has not ended yet.
    wire::TaskOutputT open_line;
    bus::Handle watch;
  };

  void read(Stream& stream);
  void pass_on(Stream& stream, bool whole);

  std::shared_ptr<OutputAllowance> allowance_;
  Label label_;
  std::function<void(wire::TaskOutputT)> emit_;
  std::array<Stream, 2> streams_;
  std::string last_errors_;
  /// The next task may print before the outcome of the last is collected.
  std::map<Partition, std::string> tails_;
};

}  // namespace relight::executor
