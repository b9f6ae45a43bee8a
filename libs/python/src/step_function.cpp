#include "step_function.hpp"

#include <ctime>
#include <unordered_map>

#include <boost/unordered/unordered_flat_set.hpp>
#include <pybind11/pybind11.h>

#include "runtime/functions.hpp"

namespace relight::python {

using namespace std::chrono_literals;

/// What a worker knows of a function from all the tasks that have run it.
struct StepFunction::Heat {
  Clock::duration interpreted{};
  /// Why compiling it has not paid.
  std::string given_up;
};

namespace {

using Duration = std::chrono::steady_clock::duration;

/// About what it takes to compile one function, and to load the compiler before the first.
constexpr Duration function_cost = 1ms;
constexpr Duration compiler_cost = 6ms;
/// A stage that uses an installed package may spend nearly all its time in there, and one that ends
/// in `take` may read little of its input, so they have to run this many times longer.
constexpr int package_patience = 24;
/// What a step costs for each record besides its function, mostly for making objects.
constexpr Duration time_around_call = 40ns;
/// A step with less time than this is not even looked at.
constexpr Duration noticeable = 100us;
/// For guessing at a step's time from its task's input. Records are mostly shorter.
constexpr std::uint64_t long_record_bytes = 200;
constexpr Duration max_guess_per_record = 2us;
constexpr std::int64_t max_sample_interval = 256;
constexpr std::int64_t no_more_samples = std::numeric_limits<std::int64_t>::max();
constexpr std::uint64_t loss_between_verdicts = 4096;
constexpr std::size_t max_step_reports = 4096;

struct Worker {
  Compiling when = Compiling::never;
  Duration interpreted{};
  std::clock_t started = 0;
  std::uint64_t input_bytes = 0;
  /// Signatures of compiled functions that take so long that not one record should wait.
  boost::unordered_flat_set<std::uint64_t> heavy;
  std::vector<StepReport> reports;
};

Worker& this_worker() {
  static Worker& state = *new Worker;
  return state;
}

/// Tells most functions apart, at no cost.
std::uint64_t signature_of(PyObject* callable) {
  PyObject* const function = runtime::innermost(callable);
  if (!PyFunction_Check(function)) return 0;
  const auto* const code = reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function));
  return std::uint64_t(code->co_firstlineno) << 32 | Py_SIZE(code);
}

std::string text_from(py::handle text) {
  return std::string(
      view_of_bytes(own(PyUnicode_AsEncodedString(py::str(text).ptr(), "utf-8", "replace"))));
}

std::string place_of(const runtime::Code& code, int line) {
  return text_from(code.object.attr("co_filename")) + ":" + std::to_string(line);
}

std::string place_of(const runtime::Site* site) {
  return site != nullptr ? place_of(*site->code, site->line) + ": " : "";
}

}  // namespace

void start_compiling(Compiling when) {
  this_worker().when = when;
  this_worker().started = std::clock();
  runtime::heap::hot.thread = when == Compiling::never ? nullptr : __builtin_thread_pointer();
}

void expect_input(std::uint64_t bytes) { this_worker().input_bytes += bytes; }

void end_compiled_task() {
  this_worker().input_bytes = 0;
  runtime::forget_callees();
  runtime::forget_task_objects();
}

std::vector<StepReport> take_step_reports() { return std::exchange(this_worker().reports, {}); }

StepFunction::StepFunction(const char* step, py::handle function)
    : step_(step), function_(hold(function.ptr())) {
  const Worker& worker = this_worker();
  if (!can_use_values()) {
    until_sample_ = no_more_samples;
    refusal_ = worker.when == Compiling::never ? "spark.relight.compile is false"
                                               : "it runs on a thread of its own";
  } else if (worker.when == Compiling::always ||
             (!worker.heavy.empty() && worker.heavy.contains(signature_of(function.ptr())))) {
    consider_compiling();
  }
}

StepFunction::~StepFunction() {
  constexpr std::uint64_t noticeable_calls = 1000;
  if (heat_ == nullptr && interpreted_ < noticeable_calls) return;
  const py::error_scope pending;
  try {
    report();
  } catch (...) {
    PyErr_Clear();  // A function without a readable name goes unreported.
  }
}

StepFunction::Heat& StepFunction::heat() {
  static auto& by_code = *new std::unordered_map<const runtime::Code*, Heat>;
  if (heat_ != nullptr) return *heat_;
  label();
  if (PyObject* const inner = runtime::innermost(function_.ptr()); PyFunction_Check(inner)) {
    code_object_ = hold(PyFunction_GET_CODE(inner));
    code_ = runtime::code_of(code_object_.ptr());
  }
  return *(heat_ = &by_code[code_]);
}

const StepLabel& StepFunction::label() {
  static constinit runtime::Import find_step("relight._worker", "find_step");
  if (label_) return *label_;
  const py::tuple found = call(find_step.get(), py::str(step_), function_);
  return label_.emplace(StepLabel{found[0].cast<std::uint32_t>(), found[1].cast<std::uint32_t>(),
                                  text_from(found[2])});
}

void StepFunction::add_sample(Clock::time_point start) {
  const Clock::time_point now = Clock::now();
  const Duration estimate = (now - start + time_around_call) * sample_interval_;
  unbooked_ += sample_interval_ == 1 ? estimate : std::min(estimate, now - last_sample_);
  last_sample_ = now;
  until_sample_ = sample_interval_ = std::min(2 * sample_interval_, max_sample_interval);
  if (unbooked_ < noticeable || !can_use_values()) return;
  if (sample_interval_ == max_sample_interval) {
    expected_ = std::min(estimate / max_sample_interval, max_guess_per_record) *
                static_cast<std::int64_t>(this_worker().input_bytes / long_record_bytes);
  }
  heat().interpreted += unbooked_;
  this_worker().interpreted += std::exchange(unbooked_, {});
  consider_compiling();
  if (is_compiled_ && code_ != nullptr && now - start > noticeable) {
    this_worker().heavy.insert(signature_of(function_.ptr()));
  }
}

void StepFunction::decide_by_input() {
  expected_ = max_guess_per_record *
              static_cast<std::int64_t>(this_worker().input_bytes / long_record_bytes) / 2;
  if (until_sample_ != no_more_samples && expected_ >= function_cost) consider_compiling();
  if (!is_compiled()) ++interpreted_;
  until_sample_ = no_more_samples;
}

void StepFunction::consider_compiling() {
  const Worker& worker = this_worker();
  const auto has_paid = [&](int patience) {
    if (worker.when == Compiling::always) return true;
    const Duration expected = patience == 1 ? expected_ : Duration();
    if (heat().interpreted + expected < function_cost * patience) return false;
    if (code_ == nullptr || runtime::is_compiler_loaded()) return true;
    // Time that was spent asleep would not be saved.
    const Duration busy = (std::clock() - worker.started) * Duration(1s) / CLOCKS_PER_SEC;
    return std::min(worker.interpreted, busy) + expected >= compiler_cost * patience;
  };
  heat();
  const bool has_code = code_ != nullptr && code_->entry != nullptr;
  if (!has_code && !has_paid(1)) return;
  static constinit runtime::Import survey("relight._worker", "survey");
  const py::tuple verdict = call(survey.get());
  refusal_ = text_from(verdict[0]);
  if (refusal_.empty() && verdict[1].cast<bool>() && !has_code && !has_paid(package_patience))
    return;
  if (refusal_.empty()) refusal_ = try_compiling();
  is_compiled_ = refusal_.empty();
  until_sample_ = no_more_samples;
}

std::string StepFunction::try_compiling() {
  const runtime::Scope scope;
  if (!heat_->given_up.empty()) return heat_->given_up;
  const runtime::Callee callee = runtime::identify(runtime::innermost(function_.ptr()));
  code_ = callee.code;
  builtin_ = runtime::unbound_builtin(runtime::object(function_.ptr()));
  adds_ = builtin_ != nullptr && builtin_->row->name == std::string_view("operator.add");
  if (code_ != nullptr) {
    if (!runtime::compile(*code_)) return code_->refusal;
    PyObject* const function = function_.ptr();
    if (PyFunction_Check(function) && direct_.aim_at(*code_, function))
      direct_arity_ = code_->positional;
    if (!code_->sites.empty()) first_site_ = &code_->sites.front();
    return "";
  }
  const bool is_known =
      callee.builtin != nullptr || callee.is_native || this_worker().when == Compiling::always;
  return is_known ? "" : "it is a function of a library that the compiler does not know";
}

runtime::Value StepFunction::call_natively(const runtime::Arguments& arguments) const {
  PyObject* const function = function_.ptr();
  if (code_ != nullptr && PyFunction_Check(function) &&
      PyFunction_GET_CODE(function) == code_object_.ptr()) {
    const runtime::Value result = runtime::call_function(*code_, function, arguments);
    if (!result.is(runtime::Kind::declined)) return result;
  } else if (builtin_ != nullptr && arguments.count <= 2) {
    const runtime::Value result = arguments.count == 1
                                      ? runtime::call_builtin<1>(*builtin_, arguments.values)
                                      : runtime::call_builtin<2>(*builtin_, arguments.values);
    return result.is(runtime::Kind::declined)
               ? runtime::call_after_all(runtime::object(function), arguments)
               : result;
  }
  return runtime::call_with(runtime::object(function), arguments);
}

void StepFunction::add_fallback(std::uint64_t cost) {
  if (std::exchange(last_fallback_, compiled_) != compiled_) ++fell_back_;
  fallback_site_ = runtime::fallbacks.last;
  if (std::exchange(runtime::fallbacks.met_finalizer, false)) {
    refusal_ = place_of(fallback_site_) + "a call gives an object that must be dropped on time";
  } else if ((loss_ += cost) >= loss_between_verdicts) {
    // A call saves a frame and some objects, whatever its function does.
    const std::uint64_t calls = compiled_ - std::exchange(compiled_at_verdict_, compiled_);
    const bool has_lost = std::exchange(loss_, 0) > std::exchange(gain_, 0) + 2 * calls;
    if (!has_lost || this_worker().when == Compiling::always) return;
    refusal_ = place_of(fallback_site_) + "most of its work is left to CPython";
  }
  is_compiled_ = refusal_.empty();
  if (code_ != nullptr && !is_compiled_) heat_->given_up = refusal_;
}

void StepFunction::report() {
  if (this_worker().reports.size() == max_step_reports) return;
  const py::handle inner = runtime::innermost(function_.ptr());
  const py::object name =
      py::getattr(inner, "__qualname__", py::str(Py_TYPE(inner.ptr())->tp_name));
  StepReport made{step_, text_from(name), "", interpreted_, compiled_, fell_back_, refusal_};
  made.is_refused = !refusal_.empty();
  made.label = label();
  if (PyFunction_Check(inner.ptr())) {
    const py::handle code = PyFunction_GET_CODE(inner.ptr());
    made.place = text_from(code.attr("co_filename")) + ":" + text_from(code.attr("co_firstlineno"));
  }
  if (refusal_.empty() && fell_back_ > 0)
    made.reason = place_of(fallback_site_) + "an operation is left to CPython";
  this_worker().reports.push_back(std::move(made));
}

}  // namespace relight::python
