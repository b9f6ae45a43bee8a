#pragma once

#include "relight/engine/entry.hpp"

/// Lets a loop over entries be compiled once more for the commonest layouts, pairs of numbers, in
/// which it copies each field with one instruction. Mark the loop's function [[gnu::flatten]].
namespace relight::engine {

template <Width key, Width value>
struct KnownLayout {
  static constexpr Layout layout{key, value};

  /// The same entry, with sizes that the compiler knows.
  static Entry sized(const Entry& entry) {
    return {{entry.key.data(), key}, {entry.value.data(), value}};
  }
};

struct AnyLayout {
  Layout layout;

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass their own entries.
  static const Entry& sized(const Entry& entry) { return entry; }
};

/// Calls `act` with a KnownLayout or an AnyLayout.
template <class Act>
auto with_layout(Layout layout, Act act) {
  if (layout.key == 4 && layout.value == 4) return act(KnownLayout<4, 4>{});
  if (layout.key == 4 && layout.value == 8) return act(KnownLayout<4, 8>{});
  if (layout.key == 8 && layout.value == 4) return act(KnownLayout<8, 4>{});
  if (layout.key == 8 && layout.value == 8) return act(KnownLayout<8, 8>{});
  return act(AnyLayout{layout});
}

}  // namespace relight::engine
