#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/core.h>

#include "relight/columns/time.hpp"
#include "relight/core/error.hpp"
#include "relight/core/text.hpp"

namespace relight::columns {
namespace {

using Part = TimeFormat::Part;
using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 12> month_names{
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
/// From the first day of 1970.
constexpr std::array<std::string_view, 7> day_names{"Thursday", "Friday",  "Saturday", "Sunday",
                                                    "Monday",   "Tuesday", "Wednesday"};
constexpr std::array<std::string_view, 2> half_days{"AM", "PM"};

std::string_view spelled(std::string_view name, const Part& part) {
  return part.count < 4 ? name.substr(0, 3) : name;
}

/// Takes the parts of a time off the front of a text. Each call says whether it found its part.
struct TimeScanner {
  std::string_view text;
  bool lenient = false;
  Civil civil = {};
  std::optional<int> offset = {};
  int half_day = 0;
  bool twelve_hours = false;

  bool skip(char letter) {
    if (!text.starts_with(letter)) return false;
    text.remove_prefix(1);
    return true;
  }

  bool number(int& value, int min_digits, int max_digits) {
    int count = 0;
    int found = 0;
    const int most = std::min(max_digits, static_cast<int>(std::min<std::size_t>(text.size(), 9)));
    for (; count < most && text[count] >= '0' && text[count] <= '9'; ++count) {
      found = found * 10 + (text[count] - '0');
    }
    if (count < min_digits) return false;
    text.remove_prefix(count);
    value = found;
    return true;
  }

  bool fraction(int max_digits) {
    const std::size_t before = text.size();
    if (!number(civil.micro, 1, max_digits)) return false;
    std::size_t digits = before - text.size();
    for (; digits < 6; ++digits) civil.micro *= 10;
    for (; digits > 6; --digits) civil.micro /= 10;
    return true;
  }

  bool name(Names names, const Part& part, int& index) {
    for (index = 0; index < std::ssize(names); ++index) {
      if (!boost::istarts_with(text, spelled(names[index], part))) continue;
      text.remove_prefix(spelled(names[index], part).size());
      return true;
    }
    return false;
  }

  /// "Z", "UTC", "+01", "+0130", "-01:30" or "GMT+1".
  bool zone() {
    const bool named = text.starts_with("UTC") || text.starts_with("GMT");
    if (named) text.remove_prefix(3);
    const int sign = skip('+') ? 1 : skip('-') ? -1 : 0;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (sign == 0 ? !named && !skip('Z') : !number(hours, 1, 2)) return false;
    for (int* more : {&minutes, &seconds}) {
      const bool colon = sign != 0 && skip(':');
      if (sign != 0 && !number(*more, 2, 2) && colon) return false;
    }
    offset = sign * (hours * 3600 + minutes * 60 + seconds);
    return hours <= 18 && minutes < 60 && seconds < 60;
  }

  bool part(const Part& part) {
    const auto two_digits = [&](int& value) { return number(value, lenient ? 1 : part.count, 2); };
    int index = 0;
    switch (part.letter) {
      case 'y':
        if (!number(civil.year, part.count, part.count == 2 ? 2 : 4)) return false;
        civil.year += part.count == 2 ? 2000 : 0;
        return true;
      case 'M':
        if (part.count < 3) return two_digits(civil.month);
        if (!name(month_names, part, index)) return false;
        civil.month = index + 1;
        return true;
      case 'd':
        return two_digits(civil.day);
      case 'H':
        return two_digits(civil.hour);
      case 'h':
        twelve_hours = true;
        return two_digits(civil.hour) && civil.hour >= 1 && civil.hour <= 12;
      case 'm':
        return two_digits(civil.minute);
      case 's':
        return two_digits(civil.second);
      case 'S':
        return fraction(part.count);
      case 'a':
        return name(half_days, part, half_day);
      case 'E':
        return name(day_names, part, index);
      case 0:
        return skip(part.literal);
      default:
        return zone();
    }
  }

  /// Scans up to the bracket that closes these parts, and leaves `parts` after it.
  bool section(std::span<const Part>& parts) {
    bool found = true;
    while (!parts.empty()) {
      const Part& next = std::exchange(parts, parts.subspan(1)).front();
      if (next.letter == ']') break;
      if (next.letter != '[') {
        found = found && part(next);
      } else if (TimeScanner optional = *this; optional.section(parts)) {
        *this = optional;
      }
    }
    return found;
  }

  bool plain_day() {
    const bool negative = !skip('+') && skip('-');
    if (!number(civil.year, 4, 6)) return false;
    if (negative) civil.year = -civil.year;
    if (text.empty()) return true;
    if (!skip('-') || !number(civil.month, 1, 2)) return false;
    return text.empty() || (skip('-') && number(civil.day, 1, 2));
  }

  bool plain_time() {
    if (!(skip(' ') || skip('T')) || !number(civil.hour, 1, 2)) return false;
    if (text.empty()) return true;
    if (!skip(':') || !number(civil.minute, 1, 2)) return false;
    if (text.empty()) return true;
    if (!skip(':') || !number(civil.second, 1, 2)) return false;
    if (skip('.')) fraction(9);
    skip(' ');
    return text.empty() || zone();
  }

  std::optional<Moment> moment() {
    if (twelve_hours) civil.hour = civil.hour % 12 + 12 * half_day;
    const std::optional<std::int64_t> clock = clock_of(civil);
    return clock && (text.empty() || lenient) ? std::optional(Moment{*clock, offset})
                                              : std::nullopt;
  }
};

void put_padded(std::string& out, int value, int digits) {
  if (digits == 2 && value < 100) {
    out += static_cast<char>('0' + value / 10);
    return out.push_back(static_cast<char>('0' + value % 10));
  }
  char text[16];
  char* start = std::end(text);
  for (; (value > 0 || digits > 0) && start > text; value /= 10, --digits) {
    *--start = static_cast<char>('0' + value % 10);
  }
  out.append(start, std::end(text));
}

void put_offset(std::string& out, int offset, const Part& part) {
  if (offset == 0 && part.letter == 'X') return out.push_back('Z');
  const int minutes = std::abs(offset) / 60;
  out += offset < 0 ? '-' : '+';
  put_padded(out, minutes / 60, 2);
  if (part.letter != 'Z' && part.count == 1 && minutes % 60 == 0) return;
  const bool colon = part.count >= (part.letter == 'Z' ? 5 : 3);
  if (colon) out += ':';
  put_padded(out, minutes % 60, 2);
  // Without its seconds, a time from before standard time would read as another instant.
  if (colon && offset % 60 != 0) put_padded(out += ':', std::abs(offset) % 60, 2);
}

void put_part(std::string& out, const Part& part, const Moment& moment, const Civil& civil) {
  switch (part.letter) {
    case 0:
      return out.push_back(part.literal);
    case 'y':
      if (part.count == 2) return put_padded(out, std::abs(civil.year) % 100, 2);
      if (civil.year < 0 || civil.year > 9999) out += civil.year < 0 ? '-' : '+';
      return put_padded(out, std::abs(civil.year), part.count);
    case 'M':
      if (part.count < 3) return put_padded(out, civil.month, part.count);
      out += spelled(month_names[civil.month - 1], part);
      return;
    case 'd':
      return put_padded(out, civil.day, part.count);
    case 'H':
      return put_padded(out, civil.hour, part.count);
    case 'h':
      return put_padded(out, (civil.hour + 11) % 12 + 1, part.count);
    case 'm':
      return put_padded(out, civil.minute, part.count);
    case 's':
      return put_padded(out, civil.second, part.count);
    case 'S':
      put_padded(out, civil.micro, 6);
      return out.resize(out.size() - 6 + part.count, '0');
    case 'a':
      out += half_days[civil.hour / 12];
      return;
    case 'E':
      out += spelled(day_names[(day_of(moment.clock) % 7 + 7) % 7], part);
      return;
    case '[':
    case ']':
      return;
    default:
      if (moment.offset) put_offset(out, *moment.offset, part);
  }
}

}  // namespace

TimeFormat::TimeFormat(std::string_view pattern, bool lenient) : lenient_(lenient) {
  bool quoted = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    const bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
    if (pattern.substr(at).starts_with("''")) {
      parts_.push_back({.literal = pattern[++at]});
    } else if (letter == '\'') {
      quoted = !quoted;
    } else if (quoted || !(is_letter || letter == '[' || letter == ']')) {
      parts_.push_back({.literal = letter});
    } else if (is_letter && at > 0 && pattern[at - 1] == letter) {
      ++parts_.back().count;
    } else {
      parts_.push_back({.letter = letter, .count = 1});
    }
  }
  constexpr std::string_view letters = "yMdHhmsSaEXxZ[]";
  constexpr int max_counts[] = {4, 4, 2, 2, 2, 2, 2, 9, 1, 4, 5, 5, 5, 1, 1};
  for (const Part& part : parts_) {
    const std::size_t index = letters.find(part.letter);
    if (part.letter == 0 || (index < letters.size() && part.count <= max_counts[index])) continue;
    throw Error(
        fmt::format("the pattern {:?} has {}, but Relight knows only y, M, d, E, H, h, a, "
                    "m, s, S, X, x and Z, and text in single quotes",
                    pattern, std::string(part.count, part.letter)));
  }
}

std::optional<Moment> TimeFormat::parse(std::string_view text) const {
  TimeScanner scanner{has_pattern() ? text : trimmed(text, " "), lenient_ && has_pattern()};
  std::span<const Part> parts = parts_;
  const bool found = has_pattern()
                         ? scanner.section(parts)
                         : scanner.plain_day() && (scanner.text.empty() || scanner.plain_time());
  return found ? scanner.moment() : std::nullopt;
}

std::optional<std::int64_t> TimeFormat::parse_day(std::string_view text) const {
  if (!has_pattern()) {
    text = trimmed(text, " ");
    if (text.size() != 10 || text[7] != '-') text = text.substr(0, text.find_first_of(" T", 8));
  }
  const std::optional<Moment> moment = parse(text);
  return moment ? std::optional(day_of(moment->clock)) : std::nullopt;
}

void TimeFormat::format(const Moment& moment, std::string& out) const {
  if (!has_pattern()) {
    static const TimeFormat plain("yyyy-MM-dd HH:mm:ss.SSSSSS");
    plain.format(moment, out);
    out.resize(out.find_last_not_of('0') + 1);
    if (out.back() == '.') out.pop_back();
    return;
  }
  const Civil civil = civil_of_clock(moment.clock);
  for (const Part& part : parts_) put_part(out, part, moment, civil);
}

}  // namespace relight::columns
