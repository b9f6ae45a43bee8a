#pragma once

#include <span>

namespace relight::worker {

/// From now on, a fatal signal writes the stack to `report` before it ends the process: a line for
/// each frame, with the mangled name of its function, a tab, and its place.
void report_crashes(std::span<char> report);

}  // namespace relight::worker
