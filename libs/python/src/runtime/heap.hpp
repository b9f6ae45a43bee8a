#pragma once

#include <array>
#include <new>
#include <vector>

#include "runtime/value.hpp"

/// The memory of Values, and the references that they need to Python objects.
///
/// Allocation bumps a pointer, and all is dropped at once between two records. For a record that
/// makes much garbage, and for values that outlast one, a collector frees what neither the stack
/// nor a Root leads to. It takes any word that looks like an address for one, and moves nothing.
/// It runs only inside tick(), so Values may lie in other memory between two ticks.
namespace relight::python::runtime {

namespace heap {

/// What the inline functions below need. The rest is in heap.cpp.
struct Hot {
  char* next = nullptr;
  char* limit = nullptr;
  /// Where `next` goes back to, unless the heap has outgrown its first block.
  char* first = nullptr;
  std::vector<PyObject*> kept;
  /// The last few long strings that were boxed for a call, with their objects, which are among
  /// those kept.
  std::array<std::pair<Value, PyObject*>, 4> boxed_strings{};
  int scopes = 0;
  int pins = 0;
  std::uint64_t ticks = 0;
  std::uint64_t next_poll = 0;
  /// Whether so much is live that a part of a string should not keep the whole alive.
  bool is_crowded = false;
  /// The thread that runs tasks. Compiled steps run on no other.
  const void* thread = nullptr;
};
inline constinit Hot hot;

/// Each allocation follows a word with its size and this flag.
inline constexpr std::uint64_t holds_values = 1;

void* allocate_elsewhere(std::size_t size, std::uint64_t flags);
void drop_all();
void poll();

constexpr std::size_t with_header(std::size_t bytes) { return (bytes + 15) & ~std::size_t{7}; }
/// Whether allocate() would make no call.
inline bool has_room_for(std::size_t bytes) {
  return with_header(bytes) <= static_cast<std::size_t>(hot.limit - hot.next);
}

[[gnu::always_inline]] inline void* allocate(std::size_t bytes, std::uint64_t flags) {
  const std::size_t size = with_header(bytes);
  if (!has_room_for(bytes)) [[unlikely]]
    return allocate_elsewhere(size, flags);
  auto* header = reinterpret_cast<std::uint64_t*>(std::exchange(hot.next, hot.next + size));
  *header = size | flags;
  return header + 1;
}

inline void drop_all_unless_pinned() {
  if (hot.pins != 0) return;
  if (hot.first == nullptr || !hot.kept.empty()) return drop_all();
  hot.next = hot.first;
}

}  // namespace heap

template <class T>
[[gnu::always_inline]] inline T* allocate(std::size_t count) {
  return static_cast<T*>(heap::allocate(count * sizeof(T), sizeof(T) > 8 ? heap::holds_values : 0));
}
template <class T>
[[gnu::always_inline]] inline T& make(const T& initial) {
  return *new (allocate<T>(1)) T(initial);
}

/// Room for `more` bytes after `string`, which is copied unless it is the last to have grown so.
/// Returns the start of the whole.
char* extend(std::string_view string, std::size_t more);

/// Takes over a reference, for as long as a Value points to the object or into its characters.
[[gnu::always_inline]] inline void keep(PyObject* owned) { heap::hot.kept.push_back(owned); }
/// Counts memory outside the heap towards the next collection.
void charge(std::size_t bytes);

/// One step of a loop or one call. Now and then it collects garbage, lets other threads run and
/// handles signals.
inline void tick() {
  if (++heap::hot.ticks >= heap::hot.next_poll) [[unlikely]]
    heap::poll();
}

/// For a call that saves as much over the interpreter as so many more ticks do.
inline void add_ticks(std::size_t count) { heap::hot.ticks += count; }

inline bool on_task_thread() { return heap::hot.thread == __builtin_thread_pointer(); }

/// Values may be used only by the function that holds one of these, and by those that it calls.
class Scope {
 public:
  explicit Scope(const void* frame = __builtin_dwarf_cfa());
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();
};

/// For a source that has much to do before its next record: sets its reader's Scope aside, unless
/// that has Values to keep, so that a Scope inside can drop its own after each record.
class Pause {
 public:
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  /// Null if it has not paused.
  const void* frame_ = nullptr;
};

/// A source calls this before each record. Earlier Values end here, unless they are pinned.
inline void start_record() {
  if (heap::hot.scopes == 1) heap::drop_all_unless_pinned();
  tick();
}

/// While one exists, Values on the stack outlast their record.
class Pin {
 public:
  Pin() { ++heap::hot.pins; }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() { --heap::hot.pins; }
};

/// Holds a Value from one record to the next, and outside any Scope. While it does, it is a Pin
/// too.
class Root {
 public:
  Root() = default;
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;
  ~Root();

  explicit operator bool() const { return !value_.is(Kind::absent); }
  Value get() const { return value_; }
  void set(Value value) {
    if (!is_listed_) [[unlikely]]
      list();
    heap::hot.pins += int{!value.is(Kind::absent)} - int{!value_.is(Kind::absent)};
    value_ = value;
  }
  void clear() { set(absent); }

 private:
  void list();

  Value value_ = absent;
  bool is_listed_ = false;
};

/// Keeps the Value on the stack up to this point, where only what it owns is still in use.
inline void keep_alive(Value value) { asm volatile("" : : "r"(value.bits)); }

}  // namespace relight::python::runtime
