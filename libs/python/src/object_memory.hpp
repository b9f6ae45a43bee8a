#pragma once

namespace relight::python {

/// From now on, a process that has many Python objects gets their memory in huge pages. Otherwise
/// page faults take about as long as making the objects does.
void put_objects_on_huge_pages();

}  // namespace relight::python
