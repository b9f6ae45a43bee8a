#pragma once

#include <cstddef>
#include <cstdint>

/// Memory that only makes compiled code faster, and so must never cost a worker its life.
namespace relight::python::runtime {

/// The worker is stopped if its heap passes this.
void set_memory_limit(std::uint64_t bytes);

/// Whether the worker would be within half of its limit with so much more.
bool can_spare(std::size_t bytes);

}  // namespace relight::python::runtime
