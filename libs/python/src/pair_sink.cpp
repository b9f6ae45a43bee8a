#include "keys.hpp"
#include "pairs.hpp"
#include "record_loops.hpp"

namespace relight::python {

PairSink::PairSink(TaskPtr task)
    : task_(std::move(task)),
      spool_(std::make_shared<engine::EntrySpool>(task_->get(), entry_layout)) {}

PairSink::PairSink(TaskPtr task, worker::Output& output, Partition segments,
                   const py::object& partition_of)
    : task_(std::move(task)),
      writer_(
          std::make_unique<engine::ShuffleWriter>(task_->get(), output, segments, entry_layout)),
      segments_(segments) {
  if (!partition_of.is_none())
    partition_of_ = std::make_unique<StepFunction>("partition", partition_of);
}

Partition PairSink::segment_numbered(std::int64_t number) const {
  const std::int64_t rest = number % segments_;
  return static_cast<Partition>(rest < 0 ? rest + segments_ : rest);
}

Partition PairSink::segment_numbered(py::handle number) const {
  const py::object index = own(PyNumber_Index(number.ptr()));
  const py::object rest =
      own(PyNumber_Remainder(index.ptr(), own(PyLong_FromLong(segments_)).ptr()));
  return static_cast<Partition>(PyLong_AsLong(rest.ptr()));
}

Partition PairSink::segment_of(py::handle key) {
  return partition_of_ ? segment_numbered(partition_of_->interpret(key))
                       : segment_numbered(portable_hash(key));
}

Partition PairSink::segment_of(runtime::Value key) {
  if (!partition_of_) return segment_numbered(portable_hash(key));
  if (!partition_of_->is_compiled()) {
    const Partition segment = segment_of(runtime::box(key));
    runtime::python_has_run();
    return segment;
  }
  const runtime::Value number = partition_of_->run(key);
  if (number.is(runtime::Kind::integer)) return segment_numbered(runtime::integer_of(number));
  return segment_numbered(runtime::box(number));
}

void PairSink::add_encoded(std::span<const engine::Entry> entries) {
  if (spool_) return spool_->add(entries);
  if (!can_use_values()) {
    for (const engine::Entry& entry : entries)
      writer_->write(segment_of(decoder_.decode(entry.key)), entry);
    return;
  }
  const runtime::Scope scope;
  for (const engine::Entry& entry : entries) {
    runtime::start_record();
    writer_->write(segment_of(decoder_.decode_value(entry.key)), entry);
  }
}

void PairSink::add_pairs(py::handle pairs, bool for_table) {
  Encoder encoder;
  KeyEncoder key_encoder(task_->new_seed());
  engine::Buffer buffer;
  for_each_pair(Records(pairs), [&](auto key, auto value) {
    buffer.clear();
    // Showing an exact key runs no code of the user's.
    const bool exact = for_table ? key_encoder.encode(key, buffer)
                                 : encoder.encode(key, buffer) == Equality::exact;
    const std::size_t key_size = buffer.size();
    encoder.encode(value, buffer);
    const engine::Entry entry{buffer.view().substr(0, key_size), buffer.view().substr(key_size)};
    if (spool_) return spool_->add({&entry, 1});
    keys_.add(entry.key, exact);
    writer_->write(segment_of(key), entry);
  });
}

py::object PairSink::finish() {
  partition_of_.reset();
  if (spool_) return iterate_pairs(task_, spool_);
  writer_->finish();
  keys_.report(task_->get(), [this](std::string_view key) {
    return std::string{py::str(own(PyObject_Repr(decoder_.decode(key).ptr())))};
  });
  return hold(Py_None);
}

}  // namespace relight::python
