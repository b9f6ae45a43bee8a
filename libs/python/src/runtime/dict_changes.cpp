#include "runtime/dict_changes.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "runtime/fallback.hpp"

namespace relight::python::runtime {
namespace {

/// Past this, every dict counts as watched.
constexpr std::size_t max_watched = 1024;

boost::unordered_flat_set<PyObject*>& watched() {
  static auto& dicts = *new boost::unordered_flat_set<PyObject*>;
  return dicts;
}

/// The attributes of an instance can change without its dict's noticing.
bool is_of_instance(PyObject* dict) {
  return reinterpret_cast<PyDictObject*>(dict)->ma_values != nullptr;
}

}  // namespace

void watch(PyObject* dict) {
  if (watched().size() < max_watched) watched().insert(dict);
}

void note_change_of(PyObject* dict) {
  if (watched().size() == max_watched || watched().contains(dict)) python_has_run();
}

void forget_watched_dicts() {
  if (!watched().empty()) watched().clear();
}

bool start_versioning(PyObject* dict) {
  if (is_of_instance(dict)) return false;
#if PY_VERSION_HEX >= 0x030C0000
  static const int watcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject* changed, auto...) {
    ++version_of(changed);
    return 0;
  });
  if (watcher < 0 || PyDict_Watch(watcher, dict) < 0) return PyErr_Clear(), false;
#endif
  return true;
}

}  // namespace relight::python::runtime
