#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "runtime/calls.hpp"
#include "runtime/iterators.hpp"
#include "runtime/operators.hpp"
#include "stack_layout.hpp"

namespace relight::python {

/// The setting spark.relight.compile.
enum class Compiling : std::uint8_t { never, when_it_pays, always };

/// For a worker, on the thread that runs its tasks.
void start_compiling(Compiling when);
/// Tells how much a task reads, which hints at how long its steps will run.
void expect_input(std::uint64_t bytes);
/// Lets go of all that the runtime has kept of a task's objects.
void end_compiled_task();

/// Whether this thread may use Values at all.
inline bool can_use_values() { return runtime::on_task_thread(); }

/// Which step of the lineage a function belongs to: see relight._worker.find_step.
struct StepLabel {
  /// Zero for a function of Relight's own.
  std::uint32_t node = 0;
  std::uint32_t index = 0;
  std::string operation;
};

/// How the function of one step has run in one task.
struct StepReport {
  std::string step;
  /// The function's name, and its place as FILE:LINE if it has one.
  std::string function;
  std::string place;
  /// Calls that the interpreter ran, calls that ran as native code, and those of the latter that
  /// needed CPython for some operation.
  std::uint64_t interpreted = 0;
  std::uint64_t compiled = 0;
  std::uint64_t fell_back = 0;
  /// Why it is interpreted, or else where it last fell back. Empty if it has only been too short.
  std::string reason;
  /// Whether `reason` says why it is interpreted.
  bool is_refused = false;
  StepLabel label;
};
/// Of the steps that have ended since the last call, but for those that took next to no time.
std::vector<StepReport> take_step_reports();

/// The user's function in one step of a task. It starts in the interpreter, is compiled once it has
/// taken enough time in this worker to repay that, and goes back if it keeps calling into CPython.
class StepFunction {
 public:
  /// `step` is such as "map".
  StepFunction(const char* step, py::handle function);
  StepFunction(const StepFunction&) = delete;
  StepFunction& operator=(const StepFunction&) = delete;
  ~StepFunction();

  /// For a function of a whole partition, which cannot change over once it runs: compiles it now if
  /// the task's input is large.
  void decide_by_input();

  bool is_compiled() const { return is_compiled_ && can_use_values(); }

  template <class... Arguments>
  py::object interpret(const Arguments&... arguments) {
    ++interpreted_;
    return timed([&] { return call(function_, arguments...); });
  }

  /// Does other work of the interpreted function, such as resuming its generator.
  template <class Work>
  py::object timed(Work work) {
    if (--until_sample_ > 0) [[likely]]
      return work();
    const Clock::time_point start = Clock::now();
    py::object result = work();
    add_sample(start);
    return result;
  }

  template <class... Values>
  [[gnu::always_inline]] runtime::Value run(Values... values) {
    runtime::Value arguments[] = {values...};
    return run_with({arguments, sizeof...(values)});
  }
  /// As run(), for the function of a fold. That is `operator.add` more often than not.
  [[gnu::always_inline]] runtime::Value fold(runtime::Value total, runtime::Value value) {
    if (const runtime::Value sum = adds_ ? runtime::quick_sum(total, value) : runtime::declined;
        runtime::is_scalar(sum)) {
      ++compiled_;
      return sum;
    }
    return run(total, value);
  }
  [[gnu::always_inline]] runtime::Value run_with(const runtime::Arguments& arguments) {
    ++compiled_;
    const runtime::Value result = accounted([&] {
      if (arguments.count != direct_arity_ || !direct_.holds()) return call_natively(arguments);
      runtime::tick();
      return direct_(arguments.values);
    });
    if (result.is(runtime::Kind::error)) [[unlikely]]
      throw_from_call();
    return result;
  }

  /// Does other work of the compiled function.
  template <class Work>
  [[gnu::always_inline]] runtime::Value accounted(Work work) {
    runtime::fallbacks.site = first_site_;
    const std::uint64_t cost = runtime::fallbacks.cost;
    const std::uint64_t ticks = runtime::heap::hot.ticks;
    const RunningCompiled shown(code_object_.ptr());
    const runtime::Value result = work();
    gain_ += runtime::heap::hot.ticks - ticks;
    if (runtime::fallbacks.cost != cost) [[unlikely]]
      add_fallback(runtime::fallbacks.cost - cost);
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Heat;

  runtime::Value call_natively(const runtime::Arguments& arguments) const;
  void add_sample(Clock::time_point start);
  void consider_compiling();
  /// Returns why not, if it fails.
  std::string try_compiling();
  void add_fallback(std::uint64_t cost);
  Heat& heat();
  /// Looked up once, while the step's node is surely running.
  const StepLabel& label();
  void report();

  const char* step_;
  py::object function_;
  bool is_compiled_ = false;
  /// Set once it is settled that the rest of the task is interpreted.
  std::string refusal_;
  /// Of the function that it leads to, and that code object. Null for a built-in.
  runtime::Code* code_ = nullptr;
  py::object code_object_;
  /// If the function can be called directly: with how many arguments, and how.
  std::optional<std::uint32_t> direct_arity_;
  runtime::DirectCall direct_;
  /// If it is a built-in such as `operator.add`.
  const runtime::Builtin* builtin_ = nullptr;
  bool adds_ = false;
  /// Stands for the function until one of its instructions calls the runtime.
  runtime::Site* first_site_ = nullptr;
  Heat* heat_ = nullptr;
  std::optional<StepLabel> label_;

  std::int64_t until_sample_ = 1;
  std::int64_t sample_interval_ = 1;
  Clock::time_point last_sample_;
  /// Interpreted time that is not in the Heat yet.
  Clock::duration unbooked_{};
  /// A low guess at what is still to come in this task.
  Clock::duration expected_{};

  std::uint64_t interpreted_ = 0;
  std::uint64_t compiled_ = 0;
  std::uint64_t fell_back_ = 0;
  /// The value of `compiled_` at the last fallback, and its place.
  std::uint64_t last_fallback_ = 0;
  const runtime::Site* fallback_site_ = nullptr;
  /// Since the last verdict: in ticks, what compiling has won and lost.
  std::uint64_t gain_ = 0;
  std::uint64_t loss_ = 0;
  std::uint64_t compiled_at_verdict_ = 0;
};

}  // namespace relight::python
