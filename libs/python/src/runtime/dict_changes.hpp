#pragma once

#include <array>

#include "runtime/value.hpp"

/// Tells whether one of Python's dicts has changed.
namespace relight::python::runtime {

/// Has the epoch end whenever compiled code changes the dict, since a Cache depends on it.
void watch(PyObject* dict);
/// Compiled code calls this before it changes any dict.
void note_change_of(PyObject* dict);
void forget_watched_dicts();

/// Returns whether version_of() holds for the dict from now on.
bool start_versioning(PyObject* dict);

#if PY_VERSION_HEX >= 0x030C0000
/// Counts of changes. Dicts whose addresses hash alike share one.
inline constinit std::array<std::uint64_t, 256> dict_versions{};
/// Rises when the dict changes, whoever does that.
inline std::uint64_t& version_of(const PyObject* dict) {
  return dict_versions[place_by_address(dict, 8)];
}
#else
inline const std::uint64_t& version_of(const PyObject* dict) {
  return reinterpret_cast<const PyDictObject*>(dict)->ma_version_tag;
}
#endif

}  // namespace relight::python::runtime
