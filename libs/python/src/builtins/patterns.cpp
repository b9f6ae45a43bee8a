#include "builtins/patterns.hpp"

#include <array>

#include <pybind11/pybind11.h>

#include "builtins/search.hpp"
#include "builtins/table.hpp"
#include "runtime/compare.hpp"
#include "runtime/containers.hpp"
#include "runtime/fallback.hpp"
#include "runtime/iterators.hpp"

namespace relight::python::runtime {
namespace {

/// Its parts are the pattern, the text, and a tuple of the groups.
struct Match : Deferred {
  const Regex* regex;
  std::size_t start;
};

Match present_match(const Search& search, Value text, py::object (*again)(const Deferred&)) {
  return {{{}, again, {search.pattern(), text, search.groups(0, none)}},
          &search.regex(),
          search.start()};
}

template <Mode mode>
Value find_one(Value pattern, Value text, Value flags) {
  Search search(pattern, text, flags, mode);
  if (!search.next()) return search.has_failed() ? declined : none;
  const auto again = [](const Deferred& self) -> py::object {
    constexpr const char* methods[] = {"search", "match", "fullmatch"};
    return box(self.parts[0]).attr(methods[static_cast<int>(mode)])(box(self.parts[1]));
  };
  return value_at(Kind::match, &make(present_match(search, text, again)));
}

/// One of those that `finditer` gives.
struct NumberedMatch : Match {
  Value all;
  std::int64_t number;
};

py::object matches_in_python(const Iterator& all) {
  return box(items_of(all.extra)[0]).attr("finditer")(box(items_of(all.extra)[1]));
}

/// `source` is a list of all its matches. `extra` has the pattern, the text, and a list of Python's
/// own matches once one of those is needed.
constexpr IteratorType match_iterator{
    [](Iterator& self) {
      const Value match = item_or_end(self.source, self.index);
      return match.is(Kind::end) ? end : (++self.index, match);
    },
    [](Iterator& self) { return advanced(matches_in_python(self), self.index); }};

Value find_each(Value pattern, Value text, Value flags) {
  // All are found at once, which a reader that stops early in a long text would not repay.
  constexpr std::size_t max_text_bytes = 4096;
  const auto again = [](const Deferred& deferred) {
    const auto& match = static_cast<const NumberedMatch&>(deferred);
    Value& in_python = items_of(as<Iterator>(match.all).extra)[2];
    if (in_python.is(Kind::none))
      in_python = unbox(own(PySequence_List(matches_in_python(as<Iterator>(match.all)).ptr())));
    return hold(PyList_GET_ITEM(object_of(in_python), match.number));
  };
  Search search(pattern, text, flags);
  if (text.size() > max_text_bytes) return declined;
  const Value found = new_list(16);
  const Value all = new_iterator(
      {{}, &match_iterator, found, new_tuple(std::array{search.pattern(), text, none})});
  while (search.next()) {
    const NumberedMatch match{present_match(search, text, again), all, as<List>(found).size};
    append(as<List>(found), value_at(Kind::match, &make(match)));
  }
  return search.has_failed() ? declined : all;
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

/// The parts between at most `limit` matches, or all if that is zero. `add_match` appends what
/// stands for each match.
template <class AddMatch>
Value parts_between(Search& search, std::int64_t limit, AddMatch add_match) {
  const Value parts = new_list(16);
  std::size_t start = 0;
  for (std::int64_t count = 0; (limit == 0 || count < limit) && search.next(); ++count) {
    append(as<List>(parts), search.text().part(start, search.start()));
    add_match(as<List>(parts));
    start = search.finish();
  }
  if (search.has_failed()) return declined;
  append(as<List>(parts), search.text().part(start, search.text().bytes().size()));
  return parts;
}

Value split_at_matches(Search search, Value limit) {
  return parts_between(search, integer_of(limit), [&](List& parts) {
    for (std::uint32_t i = 1; i < search.regex().groups; ++i) append(parts, search.group(i, none));
  });
}

/// Takes a reference such as `\1` off the start of a replacement. Zero for any other escape.
std::uint32_t take_reference(std::string_view& rest, std::uint32_t groups) {
  const auto is_digit = [&](std::size_t i) {
    return i < rest.size() && rest[i] >= '0' && rest[i] <= '9';
  };
  if (!is_digit(1) || is_digit(2) || std::uint32_t(rest[1] - '0') >= groups) return 0;
  return std::exchange(rest, rest.substr(2))[1] - '0';
}

Value substitute(Value* a, Value flags) {
  Search search(a[0], a[2], flags);
  if (search.has_failed() || bytes_of(a[1]).find('\\') == std::string_view::npos) {
    const Value parts = parts_between(search, integer_of(a[3]), [](List&) {});
    return parts.is(Kind::list) ? join_parts(a[1], items_of(parts)) : declined;
  }
  // The replacement's texts, and the numbers of groups between them.
  List& pieces = as<List>(new_list());
  for (std::string_view rest = bytes_of(a[1]); !rest.empty();) {
    const std::string_view text = rest.substr(0, rest.find('\\'));
    rest.remove_prefix(text.size());
    append(pieces,
           text.empty() ? integer(take_reference(rest, search.regex().groups)) : text_of(text));
    if (pieces.items[pieces.size - 1].bits == 0) return declined;
  }
  const Value parts = parts_between(search, integer_of(a[3]), [&](List& all) {
    for (const Value piece : std::span(pieces.items, pieces.size))
      append(all, piece.is(Kind::text) ? piece : search.group(piece.bits, text_of("")));
  });
  return parts.is(Kind::list) ? join_parts(text_of(""), items_of(parts)) : declined;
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
  return integer(static_cast<std::int64_t>(as<Match>(a[0]).start +
                                           (of_end ? length_of_string(whole_match) : 0)));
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
      {"re.finditer", "regex, str, flags=flags?", of_module<find_each>},
      {"re.split", "regex, str, *, maxsplit=count?, flags=flags?",
       [](Value* a) { return split_at_matches({a[0], a[1], a[3]}, a[2]); }},
      {"re.sub", "regex, replacement, str, *, count=count?, flags=flags?",
       [](Value* a) { return substitute(a, a[4]); }},
      {"re.Pattern.search", "Pattern, str", of_pattern<find_one<Mode::search>>},
      {"re.Pattern.match", "Pattern, str", of_pattern<find_one<Mode::match>>},
      {"re.Pattern.fullmatch", "Pattern, str", of_pattern<find_one<Mode::fullmatch>>},
      {"re.Pattern.findall", "Pattern, str", of_pattern<find_all>},
      {"re.Pattern.finditer", "Pattern, str", of_pattern<find_each>},
      {"re.Pattern.split", "Pattern, str, maxsplit=count?",
       [](Value* a) { return split_at_matches({a[0], a[1], absent}, a[2]); }},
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
