#pragma once

#include <string>

#include "relight/api/lineage.hpp"

/// Steps that treat each record by itself, as map and filter do. After a join, a sort or a
/// repartition, several tasks can share those of a skewed partition: see worker::Piece.
namespace relight::detail {

/// Whether no program can tell a decoded T from the original. A hash container may change its
/// order, and a Codec may leave something out.
template <class... T>
constexpr bool decodes_exactly(engine::Types<T...>) {
  return ((engine::kind_of<T> != engine::Kind::custom && !engine::is_unordered<T> &&
           detail::decodes_exactly(engine::Parts<std::remove_cv_t<T>>{})) &&
          ...);
}

/// The builder for such a step. Only one that calls a user's function makes a split worthwhile.
NodeBuilder record_wise(const Lineage& parent, Call call, Keys keys, bool calls_user,
                        bool can_be_stored);

// A piece stores each batch behind its number of records. The next step thus gets the same batches
// as from a whole partition, and so it spills at the same records.

/// Returns the buffer to which a batch of that many records is to be appended.
using StartBatch = engine::FunctionRef<engine::Buffer&(std::size_t records)>;
/// Calls its argument with each stored batch in turn.
using EachBatch =
    engine::FunctionRef<void(engine::FunctionRef<void(engine::Reader&, std::size_t)>)>;

/// Has `write` store the step's piece, or `read` pass all the pieces of its partition to `sink`.
/// Returns false if the step is to compute its records for `sink` instead.
bool transfer_pieces(Step& step, const void* sink, void (*write)(Step&, StartBatch),
                     void (*read)(EachBatch, const void* sink));

template <class U>
void write_piece(Step& step, StartBatch start_batch) {
  const auto encode = [&](std::span<U> records) {
    engine::Buffer& buffer = start_batch(records.size());
    for (const U& record : records) engine::append_record(buffer, record);
  };
  const Sink<U> encoding(encode);
  step.run(&encoding);
}

template <class U>
void read_pieces(EachBatch each_batch, const void* sink) {
  Batch<U> batch(*static_cast<const Sink<U>*>(sink));
  each_batch([&](engine::Reader& reader, std::size_t count) {
    for (; count > 0; --count) batch.add(engine::next_record<U>(reader));
    batch.flush();
  });
}

/// In a piece, throws once the values that are bound to the step's function have changed.
class StateWatch {
 public:
  /// `encode` appends those values, and must outlive this.
  StateWatch(const Step& step, engine::FunctionRef<void(std::string&)> encode);

  void check() const;
  /// Checks, though ever less often if the values are large.
  void after_batch();

 private:
  const Step& step_;
  engine::FunctionRef<void(std::string&)> encode_;
  std::string at_start_;
  std::uint64_t batches_ = 0;
};

template <class U, class Body, class F>
void run_record_wise(Step& step, engine::Reader& values, const void* sink) {
  if constexpr (detail::decodes_exactly(engine::Types<U>{})) {
    if (transfer_pieces(step, sink, &write_piece<U>, &read_pieces<U>)) return;
  }
  F f = engine::decode<F>(values);
  const Sink<U>& next = *static_cast<const Sink<U>*>(sink);
  if constexpr (std::is_empty_v<F>) {
    Body{}(step, next, f);
  } else {
    const auto encode = [&](std::string& bytes) { engine::append_encoded(bytes, f); };
    StateWatch watch(step, encode);
    const auto check_and_pass = [&](std::span<U> records) {
      watch.after_batch();
      next(records);
    };
    const Sink<U> watched(check_and_pass);
    Body{}(step, step.task.piece() != nullptr ? watched : next, f);
    watch.check();
  }
}

/// As define(), for such a step. `body(Step&, const Sink<U>&, F&)` must have passed on all that it
/// makes of a batch before it takes the next. F is Unit if no function of the user's is called.
template <class U, class Body, class F>
Dataset<U> define_record_wise(const Lineage& parent, Call call, Keys keys, Body, const F& f) {
  constexpr bool can_be_stored = detail::decodes_exactly(engine::Types<U>{});
  return Dataset<U>(record_wise(parent, call, keys, !std::is_same_v<F, Unit>, can_be_stored)
                        .finish(detail::make_code(&run_record_wise<U, Body, F>, f)));
}

}  // namespace relight::detail
