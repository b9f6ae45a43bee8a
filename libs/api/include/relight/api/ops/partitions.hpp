#pragma once

#include <map>
#include <string>

#include "relight/api/job.hpp"
#include "relight/api/ops/map.hpp"
#include "relight/api/print.hpp"
#include "relight/api/records.hpp"

namespace relight::detail {

/// Each partition is made from the same one of both parents. Throws unless they have as many.
Shape zipped(const Lineage& left, const Lineage& right, Call call, Keys keys);

/// Feeds lines to a shell command, and hands the lines that it prints to `sink`.
class ShellCommand {
 public:
  ShellCommand(const std::string& command, const std::map<std::string, std::string>& environment,
               Sink<std::string_view> sink);
  ~ShellCommand();

  void write_line(std::string_view line);
  /// Throws if the command fails.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Operations on a whole partition at a time. Their functions return a range or an optional; with
/// `U` named, they take `emit` after the records instead.
template <class T>
class PartitionOps {
 public:
  /// What `f(Records<T>&)` makes of each partition.
  template <class U = void, class F, RELIGHT_VALUE_TYPES>
  auto map_partitions(F f, RELIGHT_VALUES) const {
    const auto bound = RELIGHT_BIND(f);
    using Function = std::remove_const_t<decltype(bound)>;
    return define_over<FlatResult<U, Function, Records<T>>>(
        narrow(lineage_of(this), {"map_partitions", site}, Keys{RELIGHT_KEEPS_PARTITIONER}),
        [](Step&, Function& f, auto emit, Records<T>& records) {
          detail::expand<U>(f, emit, records);
        },
        bound);
  }

  /// What `f(int index, Records<T>&)` makes of each partition.
  template <class U = void, class F, RELIGHT_VALUE_TYPES>
  auto map_partitions_with_index(F f, RELIGHT_VALUES) const {
    const auto bound = RELIGHT_BIND(f);
    using Function = std::remove_const_t<decltype(bound)>;
    return define_over<FlatResult<U, Function, int, Records<T>>>(
        narrow(lineage_of(this), {"map_partitions_with_index", site},
               Keys{RELIGHT_KEEPS_PARTITIONER}),
        [](Step& step, Function& f, auto emit, Records<T>& records) {
          int index = static_cast<int>(step.partition);
          detail::expand<U>(f, emit, index, records);
        },
        bound);
  }

  /// What `f(Records<T>&, Records<W>&)` makes of the same partition of both datasets.
  template <class U = void, class W, class F, RELIGHT_VALUE_TYPES>
  auto zip_partitions(const Dataset<W>& other, F f, RELIGHT_VALUES) const {
    const auto bound = RELIGHT_BIND(f);
    using Function = std::remove_const_t<decltype(bound)>;
    return define_over<FlatResult<U, Function, Records<T>, Records<W>>, W>(
        zipped(lineage_of(this), *other.lineage(), {"zip_partitions", site},
               Keys{RELIGHT_KEEPS_PARTITIONER}),
        [](Step&, Function& f, auto emit, Records<T>& left, Records<W>& right) {
          detail::expand<U>(f, emit, left, right);
        },
        bound);
  }

  /// Each partition as one record.
  Dataset<std::vector<T>> glom(Site site = Site::current()) const {
    return detail::define<std::vector<T>>(narrow(lineage_of(this), {"glom", site}, Keys::changed),
                                          [](Step& step, const Sink<std::vector<T>>& sink) {
                                            engine::Arena arena = step.lasting_arena();
                                            std::vector<T> all;
                                            step.read_each<T>([&](T& record) {
                                              engine::pin_views(record, arena);
                                              all.push_back(std::move(record));
                                            });
                                            detail::send_one(sink, std::move(all));
                                          });
  }

  /// The lines that `command` prints, when /bin/sh runs it for each partition with a line of input
  /// for each record. The task fails if the command does.
  auto pipe(const std::string& command, const std::map<std::string, std::string>& environment = {},
            Site site = Site::current()) const {
    static_assert(std::is_arithmetic_v<T> || engine::kind_of<T> == engine::Kind::text,
                  "relight: pipe takes text or numbers; map the records to strings first.");
    const auto body = [](Step& step, const Sink<std::string_view>& sink, const std::string& command,
                         const std::map<std::string, std::string>& environment) {
      ShellCommand pipe(command, environment, sink);
      step.read_each<T>([&](const T& record) {
        if constexpr (std::is_arithmetic_v<T>) {
          pipe.write_line(Spelling(record));
        } else {
          pipe.write_line(record);
        }
      });
      pipe.finish();
    };
    return detail::define<std::string_view>(narrow(lineage_of(this), {"pipe", site}, Keys::changed),
                                            body, command, environment);
  }

  /// An action: calls `f(record)` in the workers.
  template <class F, RELIGHT_VALUE_TYPES>
  void for_each(F f, RELIGHT_VALUES) const {
    if constexpr (require_function<F>()) {
      run_encoded(detail::action<Unit>(
          lineage_of(this), {"for_each", site},
          [](Step& step, const Sink<Unit>&, auto& f) {
            step.read_each<T>([&](T& record) { detail::call(f, record); });
          },
          RELIGHT_BIND(f)));
    }
  }

  /// An action: calls `f(Records<T>&)` in the workers.
  template <class F, RELIGHT_VALUE_TYPES>
  void for_each_partition(F f, RELIGHT_VALUES) const {
    if constexpr (require_function<F>()) {
      run_encoded(detail::action<Unit>(
          lineage_of(this), {"for_each_partition", site},
          [](Step& step, const Sink<Unit>&, auto& f) {
            RecordCursor<T> cursor(step);
            Records<T> records(cursor);
            detail::call(f, records);
          },
          RELIGHT_BIND(f)));
    }
  }

 private:
  /// `Use(Step&, F&, Emit<U>, Records<T>&)` gets a second parent's records too, if `W` is named.
  template <class U, class W = void, class Use, class F>
  static auto define_over(Shape shape, Use, const F& f) {
    const auto body = [](Step& step, const Sink<U>& sink, auto& f) {
      Batch<U> batch(sink);
      RecordCursor<T> cursor(step);
      Records<T> records(cursor);
      if constexpr (std::is_void_v<W>) {
        Use{}(step, f, Emit<U>(batch, {}), records);
      } else {
        RecordCursor<W> other_cursor(step, 1);
        Records<W> others(other_cursor);
        Use{}(step, f, Emit<U>(batch, {}), records, others);
      }
      batch.flush();
    };
    if constexpr (facts<F>.is_record && require_record<U>()) {
      return detail::define<U>(std::move(shape), body, f);
    }
  }
};

}  // namespace relight::detail
