#pragma once

#include <string>
#include <tuple>
#include <vector>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "runtime/boxing.hpp"
#include "runtime/text.hpp"

/// Finds the matches of a regular expression, by PCRE2. See relight._compiler.patterns.
namespace relight::python::runtime {

enum class Mode : std::uint8_t { search, match, fullmatch };

struct Regex {
  /// Null if the pattern stays with `re`.
  py::object pattern;
  /// For ASCII text, and for a NarrowText. The second is empty if that would not do.
  std::string rewritten[2];
  /// Named groups, and their numbers.
  std::vector<Item> names;
  /// With the whole match.
  std::uint32_t groups = 0;
  /// Of those, by Mode. Each is compiled when it is first used.
  pcre2_code* codes[2][3] = {};
  pcre2_match_data* data = nullptr;
};

/// These give null if the worker has met too many patterns.
Regex* regex_by_text(Value text, std::int64_t flags);
/// Of a compiled pattern, or of a text without flags.
Regex* regex_by_object(PyObject* pattern);

/// A text with one byte for each character. Those beyond ASCII become one of four bytes, as
/// `_STAND_INS` of relight._compiler.patterns has them.
class NarrowText {
 public:
  NarrowText() = default;
  explicit NarrowText(Value text) : text_(text), bytes_(bytes_of(text)) {
    if (!is_wide(text)) return;
    char* const narrow = allocate<char>(text.size());
    offsets_ = allocate<std::uint32_t>(text.size() + 1);
    std::size_t count = 0;
    for (std::string_view rest = bytes_; !rest.empty(); ++count) {
      offsets_[count] = text.size() - rest.size();
      narrow[count] = rest[0];
      static_cast<std::uint8_t>(rest[0]) < 128
          ? rest.remove_prefix(1)
          : void(narrow[count] = stand_in(take_character(rest)));
    }
    offsets_[count] = text.size();
    bytes_ = {narrow, count};
  }

  std::string_view bytes() const { return bytes_; }
  /// `text[start:stop]`.
  [[gnu::always_inline]] Value part(std::size_t start, std::size_t stop) const {
    if (offsets_ != nullptr) std::tie(start, stop) = std::pair(offsets_[start], offsets_[stop]);
    return substring(text_, {bytes_of(text_).data() + start, stop - start});
  }

 private:
  static char stand_in(char32_t character) {
    if (Py_UNICODE_ISDECIMAL(character) != 0) return '\x80';
    if (Py_UNICODE_ISALNUM(character) != 0) return '\x81';
    return Py_UNICODE_ISSPACE(character) != 0 ? '\x82' : '\x83';
  }

  Value text_ = none;
  std::string_view bytes_;
  std::uint32_t* offsets_ = nullptr;
};

/// One pattern on one text.
class Search {
 public:
  /// `flags` may be absent.
  Search(Value pattern, Value text, Value flags, Mode mode = Mode::search)
      : form_(is_wide(text) ? 1 : 0), mode_(mode) {
    if (flags.is(Kind::object) && !PyLong_Check(object_of(flags))) return;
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
    if (has_failed_) return;
    pattern_ = pattern.is(Kind::text) ? object(regex_->pattern.ptr()) : pattern;
    text_ = NarrowText(text);
  }

  /// Whether the result is to be left to `re` after all.
  bool has_failed() const { return has_failed_; }
  const Regex& regex() const { return *regex_; }
  const NarrowText& text() const { return text_; }
  Value pattern() const { return pattern_; }

  /// Finds the next match. As in `re`, one that follows an empty match must not be empty there too.
  bool next() {
    if (has_failed_) return false;
    const int status =
        pcre2_jit_match(code(), reinterpret_cast<PCRE2_SPTR>(text_.bytes().data()),
                        text_.bytes().size(), offset_, options_, regex_->data, nullptr);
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
    return text_.part(span[0], span[1]);
  }
  /// From group `first` on, as a tuple.
  Value groups(std::uint32_t first, Value unmatched) const {
    Value* const items = allocate<Value>(regex_->groups - first);
    for (std::uint32_t i = first; i < regex_->groups; ++i) items[i - first] = group(i, unmatched);
    return value_at(Kind::tuple, items, regex_->groups - first);
  }

 private:
  pcre2_code*& code() const { return regex_->codes[form_][static_cast<int>(mode_)]; }
  const PCRE2_SIZE* spans() const { return pcre2_get_ovector_pointer(regex_->data); }

  bool prepare() {
    if (code() != nullptr) return true;
    const std::string& source = regex_->rewritten[form_];
    if (form_ != 0 && source.empty()) return false;
    constexpr std::uint32_t options[] = {0, PCRE2_ANCHORED, PCRE2_ANCHORED | PCRE2_ENDANCHORED};
    int failure = 0;
    PCRE2_SIZE place = 0;
    code() = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                           options[static_cast<int>(mode_)], &failure, &place, nullptr);
    if (code() != nullptr && pcre2_jit_compile(code(), PCRE2_JIT_COMPLETE) == 0) return true;
    regex_->pattern.release();  // A Value may still point to it.
    return false;
  }

  NarrowText text_;
  int form_;
  Value pattern_ = none;
  Mode mode_;
  Regex* regex_ = nullptr;
  bool has_failed_ = true;
  std::size_t offset_ = 0;
  std::uint32_t options_ = 0;
  std::uint32_t matched_groups_ = 0;
};

}  // namespace relight::python::runtime
