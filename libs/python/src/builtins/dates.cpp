#include "builtins/dates.hpp"

#include <array>
#include <chrono>
#include <clocale>

#include "builtins/format.hpp"
#include "builtins/table.hpp"
#include "runtime/boxing.hpp"
#include "runtime/text.hpp"

// This needs Python.h before it.
#include <datetime.h>

/// Makes, parses and prints dates, which CPython does in Python or through general code. The dates
/// themselves are its own objects.
namespace relight::python::runtime {
namespace {

constexpr std::array<std::string_view, 12> month_names{
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
constexpr std::array<std::string_view, 7> day_names{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                    "Thursday", "Friday", "Saturday"};

const PyDateTime_CAPI& date_api() {
  if (PyDateTimeAPI == nullptr && (PyDateTime_IMPORT) == nullptr) throw Raised{};
  return *PyDateTimeAPI;
}

bool has_english_names() {
  const std::string_view locale = std::setlocale(LC_TIME, nullptr);
  return locale == "C" || locale.starts_with("C.");
}

std::chrono::year_month_day day_of(int year, int month, int day) {
  return std::chrono::year(year) / month / day;
}

/// Reads the plainest way to write each field, where `strptime` has no other choice.
class DateParser {
 public:
  explicit DateParser(std::string_view text) : rest_(text) {}

  Value parse(std::string_view format) {
    for (std::size_t i = 0; i < format.size(); ++i) {
      if (format[i] == '%' ? ++i == format.size() || !take_field(format[i]) : !take(format[i]))
        return declined;
    }
    // Without a year, CPython warns.
    if (!rest_.empty() || year_ < 1 || !day_of(year_, month_, day_).ok()) return declined;
    add_ticks(100);
    if (has_twelve_hours_) hour_ = hour_ % 12 + (is_afternoon_ ? 12 : 0);
    const PyDateTime_CAPI& api = date_api();
    py::object zone = hold(Py_None);
    if (offset_)
      zone = own(api.TimeZone_FromTimeZone(own(PyDelta_FromDSU(0, *offset_, 0)).ptr(), nullptr));
    return unbox_result(api.DateTime_FromDateAndTime(year_, month_, day_, hour_, minute_, second_,
                                                     microsecond_, zone.ptr(), api.DateTimeType));
  }

 private:
  bool take(char wanted) {
    const bool found = rest_.starts_with(wanted);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  /// Returns how many digits it has taken, or zero if the number is not from `low` to `high`.
  int take_number(int& number, int max_digits, int low, int high) {
    int digits = 0;
    for (number = 0; digits < max_digits && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9';
         ++digits) {
      number = 10 * number + std::exchange(rest_, rest_.substr(1))[0] - '0';
    }
    return low <= number && number <= high ? digits : 0;
  }

  bool take_month_name() {
    for (month_ = 1; month_ <= 12 && !rest_.starts_with(month_names[month_ - 1].substr(0, 3));)
      ++month_;
    rest_.remove_prefix(month_ <= 12 ? 3 : 0);
    return month_ <= 12 && has_english_names();
  }

  bool take_offset() {
    int hours = 0;
    int minutes = 0;
    const int sign = take('-') ? -1 : take('+') ? 1 : 0;
    if (sign != 0) {
      if (take_number(hours, 2, 0, 23) != 2) return false;
      take(':');
      if (take_number(minutes, 2, 0, 59) != 2) return false;
    }
    offset_ = sign * (3600 * hours + 60 * minutes);
    // Seconds could follow.
    return (sign != 0 || take('Z')) && (rest_.empty() || rest_[0] == ']' || rest_[0] == ' ');
  }

  bool take_field(char directive) {
    const char field = directive == 'b'   ? 'm'
                       : directive == 'y' ? 'Y'
                       : directive == 'I' ? 'H'
                                          : directive;
    if (seen_.find(field) != seen_.npos) return false;
    seen_ += field;
    switch (directive) {
      case 'Y':
        return take_number(year_, 4, 1, 9999) == 4;
      case 'y':
        return take_number(year_, 2, 0, 99) == 2 && (year_ += year_ < 69 ? 2000 : 1900) > 0;
      case 'm':
        return take_number(month_, 2, 1, 12) > 0;
      case 'b':
        return take_month_name();
      case 'd':
        return take_number(day_, 2, 1, 31) > 0;
      case 'H':
        return take_number(hour_, 2, 0, 23) > 0;
      case 'I':
        return has_twelve_hours_ = take_number(hour_, 2, 1, 12) > 0;
      case 'p':
        is_afternoon_ = take('P');
        return (is_afternoon_ || take('A')) && take('M') && has_english_names();
      case 'M':
        return take_number(minute_, 2, 0, 59) > 0;
      case 'S':
        return take_number(second_, 2, 0, 59) > 0;
      case 'f': {
        const int digits = take_number(microsecond_, 6, 0, 999'999);
        for (int missing = 6 - digits; missing > 0; --missing) microsecond_ *= 10;
        return digits > 0;
      }
      default:
        return directive == 'z' && take_offset();
    }
  }

  std::string_view rest_;
  std::string seen_;
  int year_ = 0;
  int month_ = 1;
  int day_ = 1;
  int hour_ = 0;
  bool has_twelve_hours_ = false;
  bool is_afternoon_ = false;
  int minute_ = 0;
  int second_ = 0;
  int microsecond_ = 0;
  std::optional<int> offset_;
};

Value parse_time(Value* a) {
  const bool is_plain_class =
      object_of(a[0]) == reinterpret_cast<PyObject*>(date_api().DateTimeType);
  return is_plain_class && !is_wide(a[1]) ? DateParser(bytes_of(a[1])).parse(bytes_of(a[2]))
                                          : declined;
}

bool append_field(std::string& out, char directive, PyObject* date) {
  const bool has_time = Py_IS_TYPE(date, date_api().DateTimeType);
  const int year = PyDateTime_GET_YEAR(date);
  const int month = PyDateTime_GET_MONTH(date);
  const auto two_digits = [&](int number) {
    return !(out += {char('0' + number / 10), char('0' + number % 10)}).empty();
  };
  const auto name = [&](std::string_view full) {
    out += directive >= 'a' ? full.substr(0, 3) : full;
    return has_english_names();
  };
  switch (directive) {
    case 'Y':
      return year >= 1000 && two_digits(year / 100) && two_digits(year % 100);
    case 'y':
      return two_digits(year % 100);
    case 'm':
      return two_digits(month);
    case 'd':
      return two_digits(PyDateTime_GET_DAY(date));
    case 'H':
      return two_digits(has_time ? PyDateTime_DATE_GET_HOUR(date) : 0);
    case 'M':
      return two_digits(has_time ? PyDateTime_DATE_GET_MINUTE(date) : 0);
    case 'S':
      return two_digits(has_time ? PyDateTime_DATE_GET_SECOND(date) : 0);
    case 'b':
    case 'B':
      return name(month_names[month - 1]);
    case 'a':
    case 'A':
      return name(day_names[std::chrono::weekday(day_of(year, month, PyDateTime_GET_DAY(date)))
                                .c_encoding()]);
    default:
      return false;
  }
}

Value print_time(Value* a) {
  if (!is_object_of(a[0], *date_api().DateTimeType) && !is_object_of(a[0], *date_api().DateType))
    return declined;
  const std::string_view format = bytes_of(a[1]);
  if (is_wide(a[1]) || format.find('\0') != format.npos) return declined;
  std::string& out = scratch_text();
  for (std::size_t i = 0; i < format.size(); ++i) {
    if (format[i] != '%') {
      out += format[i];
    } else if (++i == format.size() || !append_field(out, format[i], object_of(a[0]))) {
      return declined;
    }
  }
  add_ticks(10);
  return copy_text(out);
}

/// Of a date, or of a time with no zone and no fraction of a second. That is printed by `format`.
Value print_whole(Value date, std::string_view format) {
  const bool has_time = is_object_of(date, *date_api().DateTimeType);
  if (has_time && (PyDateTime_DATE_GET_TZINFO(object_of(date)) != Py_None ||
                   PyDateTime_DATE_GET_MICROSECOND(object_of(date)) != 0)) {
    return declined;
  }
  Value arguments[] = {date, text_of(has_time ? format : "%Y-%m-%d")};
  return print_time(arguments);
}

Value print_iso(Value* a) { return print_whole(a[0], "%Y-%m-%dT%H:%M:%S"); }

bool is_within(Value number, std::int64_t limit) {
  return -limit < integer_of(number) && integer_of(number) < limit;
}

/// CPython checks the ranges of the fields.
template <bool has_time>
Value new_date(Value* a) {
  const std::span fields = items_of(a[0]);
  std::array<int, 7> n{};
  if (fields.size() < 3 || fields.size() > (has_time ? n.size() : 3)) return declined;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].is(Kind::integer) || !is_within(fields[i], 1 << 30)) return declined;
    n[i] = static_cast<int>(integer_of(fields[i]));
  }
  const PyDateTime_CAPI& api = date_api();
  add_ticks(3);
  return unbox_result(has_time ? api.DateTime_FromDateAndTime(n[0], n[1], n[2], n[3], n[4], n[5],
                                                              n[6], Py_None, api.DateTimeType)
                               : api.Date_FromDate(n[0], n[1], n[2], api.DateType));
}

/// Takes days, seconds, minutes, hours and weeks.
Value new_duration(Value* a) {
  constexpr std::int64_t day = 86'400;
  constexpr std::int64_t units[] = {day, 1, 60, 3600, 7 * day};
  std::int64_t seconds = 0;
  for (std::size_t i = 0; i < std::size(units); ++i) {
    if (!is_within(a[i], 1 << 26)) return declined;
    seconds += integer_of(a[i]) * units[i];
  }
  const PyDateTime_CAPI& api = date_api();
  add_ticks(5);
  return unbox_result(api.Delta_FromDelta(static_cast<int>(seconds / day),
                                          static_cast<int>(seconds % day), 0, 1, api.DeltaType));
}

}  // namespace

Value format_date(Value date, Value spec) {
  if (!date.is(Kind::object) || !is_static_type_of(object_of(date), "datetime.date"))
    return declined;
  Value arguments[] = {date, spec};
  return spec.size() == 0 ? print_whole(date, "%Y-%m-%d %H:%M:%S") : print_time(arguments);
}

Rows date_builtins() {
  static constexpr BuiltinRow rows[] = {
      {"datetime.date", "count...", new_date<false>},
      {"datetime.datetime", "count...", new_date<true>},
      {"datetime.timedelta",
       "days=count|int?, seconds=count|int?, *, minutes=count?, hours=count?, weeks=count?",
       new_duration},
      {"datetime.datetime.strptime", "class, timestamp, timeformat", parse_time},
      {"datetime.date.strftime", "date, timeformat", print_time},
      {"datetime.date.isoformat", "date",
       [](Value* a) { return is_object_of(a[0], *date_api().DateType) ? print_iso(a) : declined; }},
      {"datetime.datetime.isoformat", "date",
       [](Value* a) {
         return is_object_of(a[0], *date_api().DateTimeType) ? print_iso(a) : declined;
       }},
  };
  return rows;
}

}  // namespace relight::python::runtime
