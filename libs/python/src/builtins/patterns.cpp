#include "builtins/patterns.hpp"

#include <unordered_map>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <boost/unordered/unordered_flat_map.hpp>
#include <pcre2.h>
#include <pybind11/pybind11.h>

#include "builtins/format.hpp"
#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/fallback.hpp"
#include "runtime/iterators.hpp"
#include "runtime/text.hpp"

namespace relight::python::runtime {
namespace {

constexpr std::size_t max_patterns = 512;

enum class Mode : std::uint8_t { search, match, fullmatch };

struct Regex {
  /// Null if the pattern stays with `re`.
  py::object pattern;
  std::string rewritten;
  /// Named groups, and their numbers.
  std::vector<Item> names;
  /// With the whole match.
  std::uint32_t groups = 0;
  /// By Mode, each compiled when it is first used.
  pcre2_code* codes[3] = {};
  pcre2_match_data* data = nullptr;
};

struct Regexes {
  /// By the flags and the text.
  std::unordered_map<std::string, Regex> by_text;
  boost::unordered_flat_map<PyObject*, std::pair<py::object, Regex*>> by_object;
};

Regexes& regexes() {
  static Regexes& all = *new Regexes;
  return all;
}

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
  regex.rewritten = parts[1].cast<std::string>();
  regex.groups = parts[0].attr("groups").cast<std::uint32_t>() + 1;
  regex.data = pcre2_match_data_create(regex.groups, nullptr);
  for (const auto [name, group] : py::dict(parts[2])) {
    regex.names.push_back({permanent(name.ptr()), permanent(group.ptr())});
  }
  regex.pattern = parts[0];
  return &regex;
}

/// Of a compiled pattern, or of a text without flags.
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

/// One pattern on one text.
class Search {
 public:
  /// `flags` may be absent.
  Search(Value pattern, Value text, Value flags, Mode mode = Mode::search)
      : text_(text), mode_(mode) {
    if (is_wide(text) || (flags.is(Kind::object) && !PyLong_Check(object_of(flags)))) return;
    const std::int64_t bits =
        flags.is(Kind::object) ? PyLong_AsLong(object_of(flags)) : integer_of(flags);
    if (bits == -1) PyErr_Clear();
    if (bits < 0 || bits > 0xFFFF || (bits != 0 && !pattern.is(Kind::text))) return;
    if (!pattern.is(Kind::text)) {
      if (PyUnicode_Check(object_of(pattern))) return;
      regex_ = regex_by_object(object_of(pattern));
    } else if ((pattern.head & whole) != 0 && bits == 0) {
      regex_ = regex_by_object(box(pattern).ptr());
    } else {
      regex_ = regex_by_text(pattern, bits);
    }
    has_failed_ = regex_ == nullptr || !regex_->pattern || !prepare();
    if (!has_failed_) pattern_ = pattern.is(Kind::text) ? object(regex_->pattern.ptr()) : pattern;
  }

  /// Whether the result is to be left to `re` after all.
  bool has_failed() const { return has_failed_; }
  const Regex& regex() const { return *regex_; }
  Value pattern() const { return pattern_; }

  /// Finds the next match. As in `re`, one that follows an empty match must not be empty there too.
  bool next() {
    if (has_failed_) return false;
    const int status = pcre2_jit_match(code(), reinterpret_cast<PCRE2_SPTR>(text_.bits),
                                       text_.size(), offset_, options_, regex_->data, nullptr);
    has_failed_ = status < 0 && status != PCRE2_ERROR_NOMATCH;
    if (status < 0) return false;
    add_ticks(2 + status);
    matched_groups_ = status;
    offset_ = spans()[1];
    options_ = spans()[0] == spans()[1] ? PCRE2_NOTEMPTY_ATSTART : 0;
    return true;
  }

  std::size_t start() const { return spans()[0]; }
  std::size_t finish() const { return offset_; }
  /// `unmatched` stands for a group that has taken no part.
  Value group(std::uint32_t index, Value unmatched) const {
    const PCRE2_SIZE* const span = spans() + 2 * std::size_t{index};
    if (index >= matched_groups_ || span[0] == PCRE2_UNSET) return unmatched;
    return characters_of(text_, span[0], span[1] - span[0]);
  }
  /// From group `first` on, as a tuple.
  Value groups(std::uint32_t first, Value unmatched) const {
    Value* const items = allocate<Value>(regex_->groups - first);
    for (std::uint32_t i = first; i < regex_->groups; ++i) items[i - first] = group(i, unmatched);
    return value_at(Kind::tuple, items, regex_->groups - first);
  }

 private:
  pcre2_code*& code() const { return regex_->codes[static_cast<int>(mode_)]; }
  const PCRE2_SIZE* spans() const { return pcre2_get_ovector_pointer(regex_->data); }

  bool prepare() {
    if (code() != nullptr) return true;
    constexpr std::uint32_t options[] = {0, PCRE2_ANCHORED, PCRE2_ANCHORED | PCRE2_ENDANCHORED};
    int failure = 0;
    PCRE2_SIZE place = 0;
    code() = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(regex_->rewritten.data()),
                           regex_->rewritten.size(), options[static_cast<int>(mode_)], &failure,
                           &place, nullptr);
    if (code() != nullptr && pcre2_jit_compile(code(), PCRE2_JIT_COMPLETE) == 0) return true;
    regex_->pattern.release();  // A Value may still point to it.
    return false;
  }

  Value text_;
  Value pattern_ = none;
  Mode mode_;
  Regex* regex_ = nullptr;
  bool has_failed_ = true;
  std::size_t offset_ = 0;
  std::uint32_t options_ = 0;
  std::uint32_t matched_groups_ = 0;
};

/// Its parts are the pattern, the text, and a tuple of the groups.
struct Match : Deferred {
  const Regex* regex;
  std::size_t start;
};

template <Mode mode>
Value find_one(Value pattern, Value text, Value flags) {
  Search search(pattern, text, flags, mode);
  if (!search.next()) return search.has_failed() ? declined : none;
  const auto again = [](const Deferred& self) -> py::object {
    constexpr const char* methods[] = {"search", "match", "fullmatch"};
    return box(self.parts[0]).attr(methods[static_cast<int>(mode)])(box(self.parts[1]));
  };
  return value_at(Kind::match,
                  &make(Match{{{}, again, {search.pattern(), text, search.groups(0, none)}},
                              &search.regex(),
                              search.start()}));
}

Value find_all(Value pattern, Value text, Value flags) {
  const Value found = new_list(16);
  Search search(pattern, text, flags);
  while (search.next()) {
    const std::uint32_t groups = search.regex().groups;
    append(as<List>(found),
           groups > 2 ? search.groups(1, text_of("")) : search.group(groups - 1, text_of("")));
  }
  return search.has_failed() ? declined : found;
}

/// The parts between at most `limit` matches, or all if that is zero.
Value parts_between(Search search, Value text, std::int64_t limit, bool with_groups) {
  const Value parts = new_list(16);
  std::size_t start = 0;
  for (std::int64_t count = 0; (limit == 0 || count < limit) && search.next(); ++count) {
    append(as<List>(parts), characters_of(text, start, search.start() - start));
    if (with_groups && search.regex().groups > 1) extend_list(parts, search.groups(1, none));
    start = search.finish();
  }
  if (search.has_failed()) return declined;
  append(as<List>(parts), characters_of(text, start, text.size() - start));
  return parts;
}

Value substitute(Value* a, Value flags) {
  if (bytes_of(a[1]).find('\\') != std::string_view::npos) return declined;
  const Value parts = parts_between({a[0], a[2], flags}, a[2], integer_of(a[3]), false);
  return parts.is(Kind::list) ? join_parts(a[1], items_of(parts)) : declined;
}

Value groups_named(Value* a) {
  if (a[1].size() < 2) return group_of(a[0], a[1].size() == 0 ? integer(0) : items_of(a[1])[0]);
  const Value groups = new_tuple(items_of(a[1]));
  for (Value& group : items_of(groups)) {
    if ((group = group_of(a[0], group)).is(Kind::declined)) return declined;
  }
  return groups;
}

Value group_dict(Value* a) {
  const Value dict = new_dict();
  for (const Item& name : as<Match>(a[0]).regex->names)
    put(as<Dict>(dict), name.key, group_of(a[0], name.value));
  return dict;
}

template <bool of_end>
Value bound_of_match(Value* a) {
  const Value whole_match = group_of(a[0], integer(0));
  return integer(static_cast<std::int64_t>(as<Match>(a[0]).start) +
                 (of_end ? whole_match.size() : 0));
}

template <Value (*function)(Value, Value, Value)>
Value of_module(Value* a) {
  return function(a[0], a[1], a[2]);
}
template <Value (*function)(Value, Value, Value)>
Value of_pattern(Value* a) {
  return function(a[0], a[1], absent);
}

}  // namespace

Value group_of(Value match, Value which) {
  for (const Item& name : as<Match>(match).regex->names) {
    if (which.is(Kind::text) && is_same_string(name.key, which)) which = name.value;
  }
  const std::span groups = items_of(as<Match>(match).parts[2]);
  return which.is(Kind::integer) && which.bits < groups.size() ? groups[which.bits] : declined;
}

PyTypeObject* match_type() {
  static constinit Import type("re", "Match");
  return reinterpret_cast<PyTypeObject*>(type.get());
}

Rows pattern_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"re.compile", "regex, flags=flags?",
       [](Value* a) {
         const Search search(a[0], text_of(""), a[1]);
         return search.has_failed() ? declined : search.pattern();
       }},
      {"re.search", "regex, str, flags=flags?", of_module<find_one<Mode::search>>},
      {"re.match", "regex, str, flags=flags?", of_module<find_one<Mode::match>>},
      {"re.fullmatch", "regex, str, flags=flags?", of_module<find_one<Mode::fullmatch>>},
      {"re.findall", "regex, str, flags=flags?", of_module<find_all>},
      {"re.split", "regex, str, *, maxsplit=count?, flags=flags?",
       [](Value* a) { return parts_between({a[0], a[1], a[3]}, a[1], integer_of(a[2]), true); }},
      {"re.sub", "regex, replacement, str, *, count=count?, flags=flags?",
       [](Value* a) { return substitute(a, a[4]); }},
      {"re.Pattern.search", "Pattern, str", of_pattern<find_one<Mode::search>>},
      {"re.Pattern.match", "Pattern, str", of_pattern<find_one<Mode::match>>},
      {"re.Pattern.fullmatch", "Pattern, str", of_pattern<find_one<Mode::fullmatch>>},
      {"re.Pattern.findall", "Pattern, str", of_pattern<find_all>},
      {"re.Pattern.split", "Pattern, str, maxsplit=count?",
       [](Value* a) { return parts_between({a[0], a[1], absent}, a[1], integer_of(a[2]), true); }},
      {"re.Pattern.sub", "Pattern, replacement, str, count=count?",
       [](Value* a) { return substitute(a, absent); }},
      {"re.Match.group", "match, count|str...", groups_named},
      {"re.Match.groups", "match",
       [](Value* a) {
         const std::span groups = items_of(as<Match>(a[0]).parts[2]);
         return value_at(Kind::tuple, groups.data() + 1, groups.size() - 1);
       }},
      {"re.Match.groupdict", "match", group_dict},
      {"re.Match.start", "match", bound_of_match<false>},
      {"re.Match.end", "match", bound_of_match<true>},
  };
  return rows;
}

}  // namespace relight::python::runtime
