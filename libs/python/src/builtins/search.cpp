#include "builtins/search.hpp"

#include <unordered_map>

#include <boost/unordered/unordered_flat_map.hpp>
#include <pybind11/pybind11.h>

#include "builtins/format.hpp"
#include "runtime/fallback.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_patterns = 512;

struct Regexes {
  /// By the flags and the text.
  std::unordered_map<std::string, Regex> by_text;
  boost::unordered_flat_map<PyObject*, std::pair<py::object, Regex*>> by_object;
};

Regexes& regexes() {
  static Regexes& all = *new Regexes;
  return all;
}

}  // namespace

Regex* regex_by_text(Value text, std::int64_t flags) {
  static constinit Import rewrite("relight._compiler.patterns", "rewrite");
  std::string& key = scratch_text();
  key.append(reinterpret_cast<const char*>(&flags), sizeof flags).append(bytes_of(text));
  auto& known = regexes().by_text;
  if (const auto found = known.find(key); found != known.end()) return &found->second;
  if (known.size() == max_patterns) return nullptr;
  Regex& regex = known[key];
  const py::object answer = python::call(rewrite.get(), box(text), py::int_(flags));
  if (answer.is_none()) return &regex;
  const py::tuple parts = answer;
  regex.rewritten[0] = parts[1].cast<std::string>();
  regex.rewritten[1] = parts[2].cast<std::string>();
  regex.groups = parts[0].attr("groups").cast<std::uint32_t>() + 1;
  regex.data = pcre2_match_data_create(regex.groups, nullptr);
  for (const auto [name, group] : py::dict(parts[0].attr("groupindex"))) {
    regex.names.push_back({permanent(name.ptr()), permanent(group.ptr())});
  }
  regex.pattern = parts[0];
  return &regex;
}

Regex* regex_by_object(PyObject* pattern) {
  static constinit Import pattern_type("re", "Pattern");
  auto& known = regexes().by_object;
  if (const auto found = known.find(pattern); found != known.end()) return found->second.second;
  const bool is_text = PyUnicode_CheckExact(pattern);
  if (!is_text && reinterpret_cast<PyObject*>(Py_TYPE(pattern)) != pattern_type.get())
    return nullptr;
  const Value text = unbox(is_text ? hold(pattern) : py::handle(pattern).attr("pattern"));
  const auto flags = is_text ? 0 : py::handle(pattern).attr("flags").cast<std::int64_t>();
  Regex* const regex = text.is(Kind::text) ? regex_by_text(text, flags) : nullptr;
  if (known.size() == max_patterns) known.clear();
  known[pattern] = {hold(pattern), regex};
  return regex;
}

}  // namespace relight::python::runtime
