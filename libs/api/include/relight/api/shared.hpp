#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "relight/api/lineage.hpp"

/// Values that the driver and its tasks share, through handles that travel as arguments.
namespace relight::detail {

client::BlobPtr share(Application& application, std::string bytes);

using BroadcastDecoder = std::shared_ptr<const void> (*)(std::string_view bytes);
/// Returns the broadcast's value, which a worker decodes only once. It is valid until the task
/// ends.
const void* load_broadcast(const BlobId& id, BroadcastDecoder decode);

/// While it exists, the driver passes each update of one accumulator to `merge`.
class AccumulatorRegistration {
 public:
  AccumulatorRegistration(ApplicationPtr application,
                          std::function<void(std::string_view update)> merge);
  AccumulatorRegistration(const AccumulatorRegistration&) = delete;
  AccumulatorRegistration& operator=(const AccumulatorRegistration&) = delete;
  ~AccumulatorRegistration();

  AccumulatorId id() const { return id_; }

 private:
  ApplicationPtr application_;
  AccumulatorId id_;
};

/// What the running task has added to one accumulator.
class PendingUpdate {
 public:
  virtual ~PendingUpdate() = default;
  virtual std::string encoded() const = 0;
};

/// The running task's update of an accumulator. It is null until the task first adds to that.
std::unique_ptr<PendingUpdate>& pending_update(AccumulatorId id);

[[noreturn]] void throw_accumulator_read();

}  // namespace relight::detail

namespace relight {

/// A handle to a read-only value that is sent to each executor once, however many tasks use it.
/// Context::broadcast() makes one; pass it to a function as a value.
template <class T>
class Broadcast {
 public:
  Broadcast(detail::Application& application, const auto& value) {
    auto blob = detail::share(application, engine::to_bytes(value));
    id_ = blob->id();
    original_ = std::make_shared<Original>(std::move(blob));
  }

  /// In a task, the reference is valid until the task ends.
  const T& value() const { return value_ != nullptr ? *value_ : original_->value(); }
  const T& operator*() const { return value(); }
  const T* operator->() const { return &value(); }

 private:
  friend Codec<Broadcast>;

  /// The driver's copy, which is decoded only if the driver reads it.
  struct Original {
    explicit Original(client::BlobPtr shared) : blob(std::move(shared)) {}

    const T& value() {
      std::call_once(once, [&] { decoded.emplace(engine::from_bytes<T>(blob->bytes())); });
      return *decoded;
    }

    client::BlobPtr blob;
    std::once_flag once;
    std::optional<T> decoded;
  };

  static std::shared_ptr<const void> decode(std::string_view bytes) {
    auto held = std::make_shared<engine::Held<T>>(std::in_place, engine::from_bytes<T>(bytes));
    return {held, &held->get()};
  }

  explicit Broadcast(const BlobId& id)
      : id_(id), value_(static_cast<const T*>(detail::load_broadcast(id, &decode))) {}

  BlobId id_;
  const T* value_ = nullptr;
  std::shared_ptr<Original> original_;
};

template <class T>
struct Codec<Broadcast<T>> {
  static BlobId encode(const Broadcast<T>& handle) {
    if (handle.original_) detail::CodeWriter::note(handle.original_->blob);
    return handle.id_;
  }
  static Broadcast<T> decode(const BlobId& id) { return Broadcast<T>(id); }
};

/// A handle to a total that tasks add to and the driver reads. Context::accumulator() makes one;
/// pass it to a function as a value. Each partition's additions count once, however often its task
/// is run. `Add` must be associative and commutative.
template <class T, class Add = std::plus<>>
class Accumulator {
 public:
  Accumulator(detail::ApplicationPtr application, T initial, Add add)
      : add_(add), total_(std::make_shared<Total>(std::move(initial), std::move(add))) {
    total_->registration.emplace(std::move(application),
                                 [total = std::weak_ptr(total_)](std::string_view update) {
                                   if (const auto alive = total.lock())
                                     alive->add(engine::from_bytes<T>(update));
                                 });
    id_ = total_->registration->id();
  }

  /// Adds to the total, in a task or in the driver.
  void add(T amount) const {
    if (total_) return total_->add(std::move(amount));
    std::unique_ptr<detail::PendingUpdate>& update = detail::pending_update(id_);
    if (update) {
      detail::fold_into(add_, static_cast<Subtotal&>(*update).value, amount);
    } else {
      update = std::make_unique<Subtotal>(std::move(amount));
    }
  }
  const Accumulator& operator+=(T amount) const {
    add(std::move(amount));
    return *this;
  }

  /// The total, including every job that has ended. In a task, it throws a FatalError.
  T value() const {
    if (!total_) detail::throw_accumulator_read();
    const std::scoped_lock lock(total_->mutex);
    return engine::to_owned(total_->value.get());
  }

 private:
  friend Codec<Accumulator>;

  struct Total {
    Total(T initial, Add add) : value(std::in_place, std::move(initial)), fold(std::move(add)) {}

    void add(T amount) {
      const std::scoped_lock lock(mutex);
      detail::fold_into(fold, value, amount);
    }

    std::mutex mutex;
    engine::Held<T> value;
    Add fold;
    std::optional<detail::AccumulatorRegistration> registration;
  };

  struct Subtotal final : detail::PendingUpdate {
    explicit Subtotal(T first) : value(std::in_place, std::move(first)) {}
    std::string encoded() const override { return engine::to_bytes(value.get()); }

    engine::Held<T> value;
  };

  Accumulator(AccumulatorId id, Add add) : id_(id), add_(std::move(add)) {}

  AccumulatorId id_ = 0;
  mutable Add add_;
  std::shared_ptr<Total> total_;
};

template <class T, class Add>
struct Codec<Accumulator<T, Add>> {
  static std::pair<AccumulatorId, Add> encode(const Accumulator<T, Add>& handle) {
    return {handle.id_, handle.add_};
  }
  static Accumulator<T, Add> decode(std::pair<AccumulatorId, Add> parts) {
    return {parts.first, std::move(parts.second)};
  }
};

}  // namespace relight
