#include "bindings.hpp"
#include "builtins/table.hpp"
#include "large_groups.hpp"
#include "pairs.hpp"
#include "pieces.hpp"
#include "relight/wire/step_reports.hpp"
#include "relight/worker/broadcast_cache.hpp"
#include "relight/worker/fork_link.hpp"
#include "relight/worker/fork_server.hpp"
#include "runtime/spare_memory.hpp"
#include "wide_stream.hpp"

namespace relight::python {
namespace {

/// Hands each task to a relight._worker.Runner. The worker calls it without the GIL.
class PythonRunner final : public worker::Runner {
 public:
  PythonRunner(const worker::Stage& stage, py::handle runner_class, py::handle take_updates)
      : stage_(stage), take_updates_(take_updates) {
    const py::gil_scoped_acquire gil;
    const py::dict code;
    for (const worker::Node& node : stage.nodes()) code[py::int_(node.id)] = new_bytes(node.code);
    compute_ = runner_class(code).attr("compute");
  }
  ~PythonRunner() override {
    const py::gil_scoped_acquire gil;
    compute_ = {};
  }

  void compute(worker::Task& task, const worker::Node& node, Partition partition,
               worker::Output& output) override {
    const py::gil_scoped_acquire gil;
    const bool outermost = !task_;
    if (outermost) {
      task_ = std::make_shared<RunningTask>(task, stage_);
      runtime::set_memory_limit(task.memory_limit());
    }
    engine::hold_large_records_in_files(task);
    limit_lists(task);
    const std::shared_ptr<void> ending(nullptr, [&](void*) {
      if (!outermost) return;
      std::exchange(task_, nullptr)->end();
      await_wide_operations();
      end_compiled_task();
      for (const StepReport& report : take_step_reports()) keep_report(report);
    });
    const py::object failure = compute_(task_, node.id, partition, &output);
    if (failure.is_none()) {
      if (!task_->lost_records) return;
      throw Error("a function caught the error of a wide operation, and so missed records of it");
    }
    const auto [text, fatal] = failure.cast<std::pair<std::string, bool>>();
    if (fatal) throw FatalError(text);
    throw Error(text);
  }

  std::vector<AccumulatorUpdate> take_accumulator_updates() override {
    const py::gil_scoped_acquire gil;
    std::vector<AccumulatorUpdate> accumulator_updates;
    for (const py::handle update : take_updates_()) {
      auto [id, bytes] = update.cast<std::pair<AccumulatorId, std::string>>();
      accumulator_updates.push_back({id, std::move(bytes)});
    }
    return accumulator_updates;
  }

  void report_steps(std::vector<wire::StepReportT>& reports) override {
    reports = std::exchange(step_reports_, {});
  }

 private:
  void keep_report(const StepReport& report) {
    if (report.label.node == 0) return;
    wire::add_to(step_reports_, {.node = report.label.node,
                                 .index = report.label.index,
                                 .operation = report.label.operation,
                                 .function = report.function,
                                 .place = report.place,
                                 .interpreted = report.interpreted,
                                 .compiled = report.compiled,
                                 .fell_back = report.fell_back,
                                 .refusal = report.is_refused ? report.reason : "",
                                 .fallback = report.is_refused ? "" : report.reason});
  }

  const worker::Stage& stage_;
  py::handle take_updates_;
  py::object compute_;
  TaskPtr task_;
  /// A task that fails takes its runner, and so these, with it.
  std::vector<wire::StepReportT> step_reports_;
};

int serve_tasks(py::handle runner_class, py::handle take_updates, Compiling compiling,
                std::string_view package) {
  start_compiling(compiling);
  const worker::PythonLayout layout = stack_layout(package);
  const py::gil_scoped_release released;
  const auto make_runner = [&](const worker::Stage& stage) {
    return std::make_unique<PythonRunner>(stage, runner_class, take_updates);
  };
  return worker::serve(make_runner, &layout);
}

py::object leave_fork_server(pid_t executor, bool can_fork, bool any_directory,
                             py::handle sources) {
  const auto driver_path = worker::leave_fork_server(
      {.executor = executor,
       .can_fork = can_fork,
       .any_directory = any_directory,
       .sources = [&] { return sources().cast<std::vector<std::string>>(); },
       .before_fork = PyOS_BeforeFork,
       .after_fork_in_parent = PyOS_AfterFork_Parent,
       .after_fork_in_child = PyOS_AfterFork_Child});
  if (!driver_path) return py::none();
  return new_bytes(*driver_path);
}

py::list edges_of(const RunningTask& task, NodeId id, Partition partition) {
  py::list edges;
  const worker::Node& node = task.stage().node(id);
  for (const Edge& edge : node.edges_of(partition)) {
    const worker::Node& parent = task.stage().node(edge.parent);
    const bool shuffled = edge.mapping == Mapping::shuffle;
    const auto [begin, end] =
        shuffled ? PartitionRange{partition, partition + 1}
                 : parent_partitions(edge, partition, node.partitions, parent.partitions);
    if (begin < end) edges.append(py::make_tuple(parent.id, shuffled || parent.stored, begin, end));
  }
  return edges;
}

py::object read_stored(const TaskPtr& task, NodeId id, Partition partition) {
  const worker::Node& node = task->stage().node(id);
  return node.kind == NodeKind::shuffle
             ? iterate_pairs(task, task->get().read_shuffle(node, partition))
             : iterate_records(task, task->get().load(node, partition));
}

py::memoryview view_of(std::string_view bytes) {
  return py::memoryview::from_memory(bytes.empty() ? "" : bytes.data(), std::ssize(bytes));
}

py::memoryview read_blob(const RunningTask& task, std::string_view id) {
  return view_of(task.get().blob(blob_id_from_python(id)));
}

/// It is never destroyed, since that would happen after the interpreter has ended.
worker::BroadcastCache& broadcasts() {
  static worker::BroadcastCache& cache = *new worker::BroadcastCache;
  return cache;
}

py::object load_broadcast(const RunningTask& task, std::string_view id,
                          const py::function& decode) {
  const auto& value = broadcasts().get(
      task.get(), blob_id_from_python(id), nullptr,
      [&](auto bytes) { return std::make_shared<py::object>(decode(view_of(bytes))); });
  return *static_cast<const py::object*>(value.get());
}

void bind_large_groups(py::module_& module) {
  py::class_<LazyValues>(module, "LazyValues")
      .def("__len__", [](const LazyValues& values) { return values.run().count; })
      .def("__sizeof__", [](const LazyValues& values) { return values.run().bytes.size(); })
      .def("__iter__", &LazyValues::iterate)
      .def("__reduce__", &GroupsAside::reduce);
  module.def("group_aside", &GroupsAside::at);
  module.def("call_with_groups_aside",
             [](py::handle function, py::handle argument, std::vector<py::object> groups) {
               GroupsAside aside(std::move(groups));
               py::object result = call(function, argument);
               return std::pair(std::move(result), std::move(aside.groups));
             });
}

void bind_compiler(py::module_& module) {
  py::enum_<Compiling>(module, "Compiling")
      .value("never", Compiling::never)
      .value("when_it_pays", Compiling::when_it_pays)
      .value("always", Compiling::always);
  module.def("start_compiling", &start_compiling);
  module.def("end_compiled_task", &end_compiled_task);
  module.def("take_step_reports", [] {
    py::list reports;
    for (const StepReport& each : take_step_reports()) {
      reports.append(py::make_tuple(each.step, each.function, each.place, each.interpreted,
                                    each.compiled, each.fell_back, each.reason));
    }
    return reports;
  });
  module.def("compiled_builtins", [] {
    py::list rows;
    for (const runtime::Builtin& each : runtime::all_builtins()) {
      rows.append(py::make_tuple(each.row->name, each.row->parameters));
    }
    return rows;
  });
}

}  // namespace

TaskClass bind_worker(py::module_& module) {
  module.def("serve", &serve_tasks);
  module.def("leave_fork_server", &leave_fork_server, py::arg("executor"), py::arg("can_fork"),
             py::arg("any_directory"), py::arg("sources"));
  module.attr("fork_variable") = worker::fork_variable;
  module.attr("driver_path_variable") = worker::driver_path_variable;
  module.def("forget_broadcasts", [] { broadcasts() = {}; });
  module.def("write_records", &write_records);
  const py::class_<worker::Output> output(module, "Output");

  py::class_<PairSink>(module, "PairSink")
      .def(py::init<TaskPtr>())
      .def(py::init<TaskPtr, worker::Output&, Partition, const py::object&>())
      .def("add_pairs", &PairSink::add_pairs)
      .def("add_combined", &PairSink::add_combined)
      .def("finish", &PairSink::finish);

  bind_large_groups(module);
  bind_compiler(module);

  TaskClass task(module, "Task");
  using Self = const RunningTask&;
  task.def_property_readonly("id", [](Self self) { return self.get().id(); })
      .def_property_readonly("stage", [](Self self) { return self.stage().last().id; })
      .def_property_readonly("partition", [](Self self) { return self.get().partition(); })
      .def_property_readonly("attempt", [](Self self) { return self.get().attempt(); })
      .def_property_readonly("scratch_directory",
                             [](Self self) { return self.get().scratch_directory(); })
      .def_property_readonly("is_piece", [](Self self) { return self.get().piece() != nullptr; })
      .def("start_own_turn", &start_own_turn)
      .def("write_turn", &write_turn)
      .def("read_pieces", &read_pieces)
      .def("grant",
           [](Self self) {
             worker::Grant grant = self.get().grant();
             return std::tuple(grant.cpus, std::move(grant.resources), std::move(grant.gang));
           })
      // Other threads go on meanwhile, such as one that serves the peers of this task.
      .def(
          "all_gather",
          [](Self self, std::string message) { return self.get().all_gather(std::move(message)); },
          py::call_guard<py::gil_scoped_release>())
      .def("edges", &edges_of)
      .def("read", &read_stored)
      .def("blob", &read_blob)
      .def("broadcast", &load_broadcast)
      .def("merge", &merge_entries)
      .def("group", &group_entries)
      .def("join", &join_entries)
      .def("gather", [](Self self, py::handle values) { return gather_values(self.get(), values); })
      .def("sort", &sort_entries);
  return task;
}

}  // namespace relight::python
