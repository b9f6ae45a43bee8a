#include "pieces.hpp"

#include <algorithm>
#include <span>

#include "relight/core/units.hpp"
#include "relight/engine/chunk_writer.hpp"

namespace relight::python {
namespace {

constexpr int max_inspected_depth = 64;

bool is_atom(PyObject* value) {
  return PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyFloat_CheckExact(value) ||
         PyBytes_CheckExact(value) || value == Py_None || PyBool_Check(value);
}

std::span<PyObject*> members_in(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<std::size_t>(Py_SIZE(sequence))};
}

/// Throws if a copy of the value could behave otherwise: a set may change its order, and an object
/// that is compared by identity does not equal its copy. With `may_change`, a later function
/// could also change a list or the like that something else refers to.
void require_copyable(PyObject* value, bool may_change, int depth) {
  if (is_atom(value) || PyType_Check(value)) [[likely]]
    return;
  const PyTypeObject* type = Py_TYPE(value);
  const bool is_shared =
      may_change && type->tp_hash == PyObject_HashNotImplemented && Py_REFCNT(value) > 1;
  if (depth > max_inspected_depth || is_shared || PyAnySet_Check(value) ||
      type->tp_richcompare == PyBaseObject_Type.tp_richcompare || type->tp_richcompare == nullptr) {
    throw Error(std::string("a record holds a ") + type->tp_name +
                ", and a copy of that could behave otherwise");
  }
  if (PyTuple_Check(value) || PyList_Check(value)) {
    for (PyObject* item : members_in(value)) require_copyable(item, may_change, depth + 1);
  } else if (PyObject_IS_GC(value) != 0) {
    std::vector<PyObject*> parts;
    const visitproc add = [](PyObject* part, void* all) {
      static_cast<std::vector<PyObject*>*>(all)->push_back(part);
      return 0;
    };
    type->tp_traverse(value, add, &parts);
    for (PyObject* part : parts) require_copyable(part, may_change, depth + 1);
  }
}

}  // namespace

std::uint64_t start_own_turn(const RunningTask& task, py::handle source) {
  worker::Piece* const piece = task.get().piece();
  Stream* const stream = stream_of(source);
  RELIGHT_CHECK(piece != nullptr && stream != nullptr);
  for (;;) {
    const std::uint64_t length = piece->start_turn();
    if (piece->is_own_turn()) return length;
    if (!stream->skip(length)) return 0;
  }
}

void write_turn(const RunningTask& task, py::handle records, bool may_change,
                worker::Output& output) {
  const std::uint32_t turn = task.get().piece()->turn();
  engine::ChunkWriter chunks([&](std::string_view chunk) { output.write(turn, chunk); });
  Encoder encoder;
  for (const Records input(records); const py::object record = input.next();) {
    require_copyable(record.ptr(), may_change, 0);
    encoder.encode(record, chunks.buffer());
    chunks.flush_if_full();
  }
  chunks.flush();
}

py::object read_pieces(const TaskPtr& task, NodeId node) {
  InputPtr pieces = task->get().read_pieces(task->stage().node(node));
  return pieces ? make_iterator<PlainRecords>(task, std::move(pieces)) : hold(Py_None);
}

bool is_immutable(py::handle value) {
  if (is_atom(value.ptr())) return true;
  // Only a flat tuple, or one of flat tuples, is worth a look.
  const auto is_flat = [](PyObject* item) {
    return is_atom(item) ||
           (PyTuple_CheckExact(item) && std::ranges::all_of(members_in(item), is_atom));
  };
  return PyTuple_CheckExact(value.ptr()) && std::ranges::all_of(members_in(value.ptr()), is_flat);
}

void SharedObjects::watch(py::handle object) {
  if (is_immutable(object)) return;
  if (added_bytes_ > std::max<std::size_t>(kept_bytes_, 64 * KiB)) check();
  watched_.push_back({hold(object.ptr()), digest_of(object)});
  added_bytes_ += encoded_.size();
}

void SharedObjects::check() {
  kept_bytes_ = added_bytes_ = 0;
  for (Watched& one : std::exchange(watched_, {})) {
    if (digest_of(one.object) != one.digest) {
      throw Error("a function changes a value that the join puts into several records");
    }
    if (one.object.ref_count() == 1) continue;
    kept_bytes_ += encoded_.size();
    watched_.push_back(std::move(one));
  }
}

Digest SharedObjects::digest_of(py::handle object) {
  encoded_.clear();
  encoder_.encode(object, encoded_);
  return hash_bytes(encoded_.view());
}

}  // namespace relight::python
