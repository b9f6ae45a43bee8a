#include "bindings.hpp"
#include "local_merge.hpp"
#include "positions.hpp"
#include "sampling.hpp"

namespace relight::python {

void bind_steps(py::module_& module) {
  module.def("iterate_range", &iterate_range);
  module.def("number_records", &number_records);
  module.def("zip_records", &zip_records);
  module.def("sample_between", &sample_between);
  module.def("sample_repeating", &sample_repeating);
  module.def("sample_by_key", &sample_by_key);
  module.def("chunks_of_entries", &chunks_of_entries);
  module.def("merge_chunks", &merge_chunks);
}

}  // namespace relight::python
