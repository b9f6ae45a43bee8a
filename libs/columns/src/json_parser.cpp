#include "json_parser.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "relight/core/text.hpp"

namespace relight::columns {
namespace {

/// The token is built in place: copying it just after its fields were stored stalls the CPU.
void add_token(std::vector<JsonToken>& tokens, JsonToken::Kind kind, std::string_view value) {
  JsonToken& token = tokens.emplace_back();
  token.kind = kind;
  token.count = 1;
  token.value = value;
}

constexpr int max_nesting = 256;

bool is_json_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_name_character(char letter) {
  return static_cast<unsigned char>(letter) >= 0x80 || is_json_digit(letter) ||
         ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') ||
         std::string_view("_$@#*+-").find(letter) != std::string_view::npos;
}

}  // namespace

void JsonParser::open(std::string_view record) {
  record_ = record;
  at_ = record.data() + (record.starts_with("\xef\xbb\xbf") ? 3 : 0);
  end_ = record.data() + record.size();
  problem_.clear();
  scratch_.reserve(record.size());  // So views of it never move.
  const bool is_array = skip('[');
  state_ = at_ == end_ && !is_array ? State::done : State::value;
  if (!is_array) return;
  // The array may be a whole file, so its elements are checked now and parsed again one by one.
  const char* const first = at_;
  for (state_ = State::first_element; next_element() != nullptr;) {
  }
  at_ = first;
  if (problem_.empty()) state_ = State::first_element;
}

const JsonToken* JsonParser::next() {
  if (state_ == State::done) return nullptr;
  if (state_ != State::value) return next_element();
  state_ = State::done;
  tokens_.clear();
  scratch_.clear();
  return parse_value(0) ? tokens_.data() : nullptr;
}

const JsonToken* JsonParser::next_element() {
  const bool first = std::exchange(state_, State::done) == State::first_element;
  if (skip(']')) return nullptr;
  tokens_.clear();
  scratch_.clear();
  if (!(first || skip(',') || fail("a comma or ] is missing")) || !parse_value(1)) return nullptr;
  state_ = State::element;
  return tokens_.data();
}

bool JsonParser::has_more_objects() {
  skip(',');
  return problem_.empty() && peek() == '{';
}

bool JsonParser::fail(std::string_view why) {
  problem_ = fmt::format("malformed JSON at byte {} of the record: {}", at_ - record_.data() + 1,
                         at_ == end_ ? "it ends too soon" : why);
  return false;
}

char JsonParser::peek() {
  while (at_ < end_) {
    if (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t') {
      ++at_;
      continue;
    }
    if (*at_ != '/' || !options_.comments) return *at_;
    const std::string_view rest(at_, end_);
    if (!rest.starts_with("//") && !rest.starts_with("/*")) return *at_;
    const std::string_view closing = rest[1] == '/' ? "\n" : "*/";
    const std::size_t found = rest.find(closing, 2);
    at_ = found == std::string_view::npos ? end_ : at_ + found + closing.size();
  }
  return 0;
}

bool JsonParser::parse_value(int depth) {
  const char first = peek();
  if (first == '"' || (first == '\'' && options_.single_quotes)) return parse_string();
  if (is_json_digit(first) || (first == '-' && end_ - at_ > 1 && is_json_digit(at_[1]))) {
    return parse_number();
  }
  if (first != '{' && first != '[') return parse_word();
  if (depth == max_nesting) return fail("it is nested too deeply");
  const std::size_t index = tokens_.size();
  const char* const start = at_++;
  add_token(tokens_, first == '{' ? JsonToken::object : JsonToken::array, {});
  if (!parse_members(first == '{' ? '}' : ']', depth + 1)) return false;
  tokens_[index].count = tokens_.size() - index;
  tokens_[index].value = {start, at_};
  return true;
}

bool JsonParser::parse_members(char closing, int depth) {
  if (skip(closing)) return true;
  do {
    if (closing == '}' && !(parse_name() && (skip(':') || fail("a colon is missing"))))
      return false;
    if (!parse_value(depth)) return false;
  } while (skip(','));
  return skip(closing) || fail("a comma or a closing bracket is missing");
}

bool JsonParser::parse_name() {
  const char first = peek();
  if (first == '"' || (first == '\'' && options_.single_quotes)) return parse_string();
  const char* const start = at_;
  if (options_.unquoted_names) at_ = std::find_if_not(at_, end_, is_name_character);
  add_token(tokens_, JsonToken::text, {start, at_});
  return at_ > start || fail("a name in quotes is missing");
}

bool JsonParser::parse_string() {
  const char quote = *at_++;
  const auto is_mark = [quote, controls = options_.control_characters](char letter) {
    return letter == quote || letter == '\\' ||
           (static_cast<unsigned char>(letter) < ' ' && !controls);
  };
  const std::size_t start = scratch_.size();
  for (bool escaped = false;; escaped = true) {
    const char* const mark = std::find_if(at_, end_, is_mark);
    const std::string_view plain(std::exchange(at_, mark), mark);
    if (mark == end_ || (*mark != quote && *mark != '\\')) {
      return fail("a string holds a control character");
    }
    ++at_;
    if (escaped || *mark != quote) scratch_ += plain;
    if (*mark == quote) {
      add_token(tokens_, JsonToken::text,
                escaped ? std::string_view(scratch_).substr(start) : plain);
      return true;
    }
    if (!parse_escape()) return false;
  }
}

bool JsonParser::parse_escape() {
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  if (at_ == end_) return fail("");
  if (const std::optional unit = unicode_escape({at_ - 1, end_})) {
    at_ += unicode_escape_size - 1;
    if (const std::optional pair =
            joined_surrogates(*unit, unicode_escape({at_, end_}).value_or(0))) {
      at_ += unicode_escape_size;
      append_utf8(scratch_, *pair);
    } else {
      append_utf8(scratch_,
                  (*unit & 0xf800) == 0xd800 ? u'?' : *unit);  // As Java encodes half a pair.
    }
    return true;
  }
  const std::size_t index = letters.find(*at_);
  const bool itself =
      (options_.any_escape && *at_ != 'u') || (*at_ == '\'' && options_.single_quotes);
  if (index >= letters.size() && !itself) return fail("a string has an unknown escape");
  scratch_ += index < letters.size() ? meanings[index] : *at_;
  ++at_;
  return true;
}

bool JsonParser::parse_number() {
  const char* const start = at_;
  const auto take = [&](char one, char other) {
    return at_ < end_ && (*at_ == one || *at_ == other) && (++at_, true);
  };
  const auto take_digits = [&] {
    const char* const first = at_;
    at_ = std::find_if_not(at_, end_, is_json_digit);
    return at_ - first;
  };
  take('-', '-');
  const bool from_zero = *at_ == '0';
  if (take_digits() > 1 && from_zero && !options_.leading_zeros) {
    return fail("a number starts with a zero");
  }
  const char* const whole_end = at_;
  if (take('.', '.') && take_digits() == 0) return fail("a number lacks digits");
  if (take('e', 'E')) {
    take('+', '-');
    if (take_digits() == 0) return fail("a number lacks digits");
  }
  add_token(tokens_, at_ == whole_end ? JsonToken::integer : JsonToken::real, {start, at_});
  return true;
}

bool JsonParser::parse_word() {
  const std::string_view word(at_, std::find_if_not(at_, end_, is_name_character));
  constexpr std::string_view non_numbers[] = {"NaN",       "Infinity", "+Infinity",
                                              "-Infinity", "+INF",     "-INF"};
  if (word == "null") {
    add_token(tokens_, JsonToken::null, word);
  } else if (word == "true" || word == "false") {
    add_token(tokens_, JsonToken::boolean, word);
  } else if (options_.non_numbers && std::ranges::count(non_numbers, word) > 0) {
    add_token(tokens_, JsonToken::real, word);
  } else {
    return fail("a value is missing");
  }
  at_ += word.size();
  return true;
}

}  // namespace relight::columns
