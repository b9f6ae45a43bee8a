#include <mutex>

#include "bindings.hpp"
#include "chunks.hpp"
#include "relight/client/packing.hpp"
#include "relight/client/session.hpp"
#include "relight/client/spark_settings.hpp"
#include "relight/core/log.hpp"
#include "relight/core/machine.hpp"
#include "relight/io/file_system.hpp"
#include "relight/wire/step_reports.hpp"

namespace relight::python {
namespace {

using client::NodePtr;
using WithoutGil = py::call_guard<py::gil_scoped_release>;
using Update = std::pair<AccumulatorId, std::string>;

/// Lets Ctrl-C, or any signal handler that raises, end a wait.
void handle_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() < 0) throw py::error_already_set();
}

/// Writes to sys.stderr, which a notebook replaces. As in PySpark, tasks' stdout goes there too.
void write_to_console(std::string_view text, bool /*to_stderr*/) {
  const py::gil_scoped_acquire gil;
  try {
    const py::object stream = py::module_::import("sys").attr("stderr");
    stream.attr("write")(new_text(text));
    stream.attr("flush")();
  } catch (const py::error_already_set& error) {
    // A closed or missing stream must not fail a job; what a signal handler raised must.
    const bool of_stream = error.matches(PyExc_OSError) || error.matches(PyExc_ValueError) ||
                           error.matches(PyExc_AttributeError);
    if (!of_stream || error.matches(PyExc_TimeoutError)) throw;
  }
}

struct SharedBlob {
  client::BlobPtr blob;
};

/// A session, and the accumulator updates that Python has yet to apply.
class PythonSession {
 public:
  PythonSession(const Settings& settings,
                const std::vector<std::pair<std::string, std::string>>& files,
                const std::string& extension, std::vector<std::string> launchers,
                std::vector<std::string> arguments, std::vector<std::string> environment,
                bool interactive) {
    const py::gil_scoped_release released;
    client::Program program{.launchers = std::move(launchers),
                            .arguments = std::move(arguments),
                            .environment = std::move(environment),
                            .forks = true};
    for (const auto& [name, path] : files) program.files.push_back({name, path});
    program.add_libraries_of(extension);
    session_ = client::Session::open(settings, program, {write_to_console, interactive});
  }

  client::Session* operator->() const { return session_.get(); }

  NodePtr add(NodeKind kind, Partition partitions, Partition segments,
              const std::vector<std::tuple<NodePtr, Mapping, std::uint32_t>>& parents,
              std::string preamble, std::string code, const std::vector<SharedBlob>& blobs,
              std::string name, std::string call_site, bool splittable, bool reads_all,
              const std::vector<std::array<std::string, 3>>& fused_steps) {
    client::NodeSpec spec{.kind = kind,
                          .partitions = partitions,
                          .segments = segments,
                          .code = std::move(code),
                          .preamble = std::move(preamble),
                          .name = std::move(name),
                          .call_site = std::move(call_site),
                          .splittable = splittable,
                          .reads_all = reads_all};
    for (const auto& [node, mapping, argument] : parents) {
      spec.parents.push_back({node, mapping, argument});
    }
    for (const auto& [step, site, dataset] : fused_steps)
      spec.fused_steps.push_back({step, site, dataset});
    for (const SharedBlob& shared : blobs) spec.blobs.push_back(shared.blob);
    NodePtr node = session_->add(std::move(spec));
    if (kind != NodeKind::result) remember(node);
    return node;
  }

  /// The data and shuffle nodes that are still alive, parents first.
  std::vector<NodePtr> nodes() const {
    std::vector<NodePtr> alive;
    for (const auto& remembered : nodes_) {
      if (NodePtr node = remembered.lock()) alive.push_back(std::move(node));
    }
    return alive;
  }

  std::shared_ptr<client::Job> submit(NodePtr result,
                                      std::optional<std::vector<Partition>> partitions,
                                      std::string description, std::string group, std::string pool,
                                      py::handle describe_imports) {
    JobOptions options = session_->settings().job;
    if (!description.empty()) options.description = std::move(description);
    if (!group.empty()) options.group = std::move(group);
    if (!pool.empty()) options.pool = std::move(pool);
    const auto imports = [describe_imports] {
      const py::gil_scoped_acquire gil;
      return describe_imports().cast<std::string>();
    };
    return session_->submit(
        {std::move(result), std::move(partitions), std::move(options), handle_signals, imports});
  }

  AccumulatorId add_accumulator() {
    const auto id = std::make_shared<AccumulatorId>();
    return *id = session_->add_accumulator([id, inbox = inbox_](std::string_view update) {
      const std::scoped_lock lock(inbox->mutex);
      inbox->updates.emplace_back(*id, update);
    });
  }

  py::list take_updates() {
    std::vector<Update> taken;
    {
      const std::scoped_lock lock(inbox_->mutex);
      taken.swap(inbox_->updates);
    }
    py::list updates;
    for (const auto& [id, bytes] : taken) updates.append(py::make_tuple(id, new_bytes(bytes)));
    return updates;
  }

 private:
  struct Inbox {
    std::mutex mutex;
    std::vector<Update> updates;
  };

  void remember(const NodePtr& node) {
    if (nodes_.size() == nodes_.capacity()) {
      std::erase_if(nodes_, [](const auto& remembered) { return remembered.expired(); });
      nodes_.reserve(2 * nodes_.size());
    }
    nodes_.push_back(node);
  }

  std::vector<std::weak_ptr<client::Node>> nodes_;
  std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  std::shared_ptr<client::Session> session_;
};

py::tuple share_partitions(PythonSession& session, Partition count, py::handle records_of) {
  const client::PackedPartitions packed = client::pack_partitions(
      count, [&](Partition p, engine::Buffer& bytes) { encode_records(bytes, records_of(p)); },
      [&](engine::Buffer& bytes) {
        const py::gil_scoped_release released;
        return session->share(std::move(bytes));
      });
  py::list slices;
  // Neighbours share the object, so that it is pickled once.
  py::object place;
  for (std::size_t p = 0; p < count; ++p) {
    const client::Slice& slice = packed.slices[p];
    const bool in_blob = slice.blob.size > 0;
    if (p == 0 || slice.blob != packed.slices[p - 1].blob) {
      place = in_blob ? py::object(blob_id_to_python(slice.blob))
                      : py::object(new_bytes(packed.rest.view()));
    }
    slices.append(py::make_tuple(place, in_blob, slice.offset, slice.offset + slice.size));
  }
  py::list blobs;
  for (const client::BlobPtr& blob : packed.blobs) blobs.append(SharedBlob{blob});
  return py::make_tuple(slices, blobs);
}

py::object wait_for_records(client::Job& job) {
  std::vector<std::string> results;
  {
    const py::gil_scoped_release released;
    results = job.wait();
  }
  return iterate_results(std::move(results));
}

py::tuple next_run_of_records(client::Job& job) {
  client::ResultRun run;
  {
    const py::gil_scoped_release released;
    run = job.next_run();
  }
  return py::make_tuple(run.starts_over, iterate_results(std::move(run.results)), run.last);
}

template <auto field, class Value>
void bind_job_option(py::class_<Settings>& settings, const char* name) {
  settings.def_property(
      name, [](const Settings& self) { return self.job.*field; },
      [](Settings& self, Value value) { self.job.*field = value; });
}

void bind_settings(py::module_& module) {
  py::class_<Settings> settings(module, "Settings");
  settings.def(py::init(&Settings::from_variables))
      .def("set_s3",
           [](Settings& self, const client::SparkConf& conf) {
             self.s3 = client::s3_settings_from(conf);
           })
      .def("set_resources",
           [](Settings& self, const client::SparkConf& conf) {
             client::apply_resource_settings(conf, self);
           })
      .def_readwrite("app_name", &Settings::app_name)
      .def_readwrite("planner", &Settings::planner)
      .def_readwrite("slots", &Settings::slots)
      .def_readwrite("program_directories", &Settings::program_directories)
      .def_readwrite("default_parallelism", &Settings::default_parallelism)
      .def_readwrite("max_result_size", &Settings::max_result_size)
      .def_readwrite("checkpoint_dir", &Settings::checkpoint_dir)
      .def_readwrite("progress", &Settings::progress);
  bind_job_option<&JobOptions::max_failures, std::uint32_t>(settings, "max_failures");
  bind_job_option<&JobOptions::speculation, bool>(settings, "speculation");

  module.def("parse_bytes", &parse_bytes);
  module.def("current_user", [] { return new_text(current_user()); });
  module.def("usable_cores", [] { return usable_cores(); });
  module.def("set_log_level",
             [](std::string_view level) { log::configure("driver", level, "text"); });
}

void bind_lineage(py::module_& module) {
  py::enum_<NodeKind>(module, "NodeKind")
      .value("data", NodeKind::data)
      .value("shuffle", NodeKind::shuffle)
      .value("result", NodeKind::result);
  py::enum_<Mapping>(module, "Mapping")
      .value("same", Mapping::same)
      .value("shifted", Mapping::shifted)
      .value("grouped", Mapping::grouped)
      .value("quotient", Mapping::quotient)
      .value("remainder", Mapping::remainder)
      .value("shuffle", Mapping::shuffle);

  py::class_<SharedBlob>(module, "Blob", py::buffer_protocol())
      .def_property_readonly("id",
                             [](SharedBlob& self) { return blob_id_to_python(self.blob->id()); })
      .def_buffer([](SharedBlob& self) {
        const std::string_view bytes = self.blob->bytes();
        return py::buffer_info(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                               std::ssize(bytes));
      });

  py::class_<engine::Buffer>(module, "BlobWriter")
      .def(py::init())
      .def("getvalue", [](const engine::Buffer& self) { return new_bytes(self.view()); })
      .def("write_records", &encode_records)
      .def("write", [](engine::Buffer& self, const py::object& data) {
        Py_buffer view;
        checked(PyObject_GetBuffer(data.ptr(), &view, PyBUF_ANY_CONTIGUOUS));
        const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> released(&view, PyBuffer_Release);
        self.append({static_cast<const char*>(view.buf), static_cast<std::size_t>(view.len)});
      });

  py::class_<client::Node, NodePtr>(module, "Node")
      .def_property_readonly("id", &client::Node::id)
      .def_property_readonly(
          "code",
          [](client::Node& self) { return new_bytes(self.spec().preamble + self.spec().code); })
      .def_property_readonly("checkpointed", &client::Node::checkpointed)
      .def_property_readonly("checkpoint_path", &client::Node::checkpoint_path)
      .def("describe",
           [](const NodePtr& node) { return new_bytes(client::describe_lineage(node)); });
}

void bind_step_report(py::module_& module) {
  using Report = wire::StepReportT;
  py::class_<Report>(module, "StepReport")
      .def_readonly("node", &Report::node)
      .def_readonly("index", &Report::index)
      .def("add", [](Report& self, const Report& other) { wire::add_to(self, other); })
      .def("__str__", [](const Report& self) { return new_text(wire::describe(self)); });
}

void set_resources(PythonSession& session, const NodePtr& node, std::uint32_t cpus,
                   std::uint64_t executor_memory, std::uint32_t executor_cores,
                   std::map<std::string, double> amounts) {
  const std::uint32_t each = cpus != 0 ? cpus : session->settings().job.resources.cpus;
  const auto memory = client::memory_per_task(executor_memory, executor_cores, each);
  session->set_resources(node, {cpus, memory, std::move(amounts)});
}

void bind_job(py::module_& module) {
  py::class_<client::Job, std::shared_ptr<client::Job>>(module, "Job")
      .def_property_readonly("number", &client::Job::number)
      .def("wait", &wait_for_records)
      .def("next_run", &next_run_of_records)
      .def("cancel", &client::Job::cancel, WithoutGil());
}

}  // namespace

void bind_driver(py::module_& module) {
  bind_settings(module);
  bind_lineage(module);
  bind_step_report(module);
  bind_job(module);

  using Self = PythonSession&;
  using Texts = std::vector<std::string>;
  using namespace py::literals;
  py::class_<PythonSession>(module, "Session")
      .def(py::init<const Settings&, const std::vector<std::pair<std::string, std::string>>&,
                    const std::string&, Texts, Texts, Texts, bool>(),
           "settings"_a, "files"_a, "extension"_a, "launchers"_a, "arguments"_a, "environment"_a,
           "interactive"_a)
      .def_property_readonly("app", [](Self self) { return to_hex(self->app()); })
      .def_property_readonly("default_parallelism",
                             [](Self self) { return self->default_parallelism(); })
      .def(
          "stop", [](Self self) { self->stop(); }, WithoutGil())
      .def(
          "share",
          [](Self self, std::string bytes) { return SharedBlob{self->share(std::move(bytes))}; },
          WithoutGil())
      .def(
          "share_written",
          [](Self self, engine::Buffer& written) {
            return SharedBlob{self->share(std::move(written))};
          },
          WithoutGil())
      .def("share_partitions", &share_partitions)
      .def(
          "share_file",
          [](Self self, const std::string& path) {
            return SharedBlob{self->share(io::read_bytes(path))};
          },
          WithoutGil())
      .def("check_process", [](Self self) { self->check_process(); })
      .def("add", &PythonSession::add)
      .def("nodes", &PythonSession::nodes)
      .def("revise", [](Self self, const NodePtr& node, std::string_view preamble,
                        std::string_view code) { self->revise(node, preamble, code); })
      .def("set_barrier", [](Self self, const NodePtr& node) { self->set_barrier(node); })
      .def("set_resources", &set_resources, WithoutGil())
      .def("set_name", [](Self self, const NodePtr& node,
                          std::string name) { self->set_name(node, std::move(name)); })
      .def(
          "web_url", [](Self self) { return self->web_url(); }, WithoutGil())
      .def("set_cached",
           [](Self self, const NodePtr& node, bool on) { self->set_cached(node, on); })
      .def(
          "checkpoint",
          [](Self self, const NodePtr& node, std::string name) {
            self->checkpoint(node, std::move(name));
          },
          WithoutGil())
      .def(
          "local_checkpoint", [](Self self, const NodePtr& node) { self->local_checkpoint(node); },
          WithoutGil())
      .def(
          "set_checkpoint_dir",
          [](Self self, const std::string& path) { self->set_checkpoint_dir(path); }, WithoutGil())
      .def(
          "set_s3", [](Self self, const Settings& settings) { self->set_s3(settings.s3); },
          WithoutGil())
      .def("add_accumulator", &PythonSession::add_accumulator)
      .def("remove_accumulator", [](Self self, AccumulatorId id) { self->remove_accumulator(id); })
      .def("take_updates", &PythonSession::take_updates)
      .def("take_step_reports", [](Self self) { return self->take_step_reports(); })
      .def("submit", &PythonSession::submit, WithoutGil())
      .def(
          "cancel_group", [](Self self, const std::string& group) { self->cancel_group(group); },
          WithoutGil())
      .def("cancel_all", [](Self self) { self->cancel_all(); }, WithoutGil());
}

}  // namespace relight::python
