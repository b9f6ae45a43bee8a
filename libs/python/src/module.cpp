#include "bindings.hpp"
#include "chunks.hpp"
#include "keys.hpp"
#include "object_memory.hpp"
#include "plain_data.hpp"
#include "row.hpp"
#include "steps.hpp"

namespace relight::python {

py::object blob_id_to_python(const BlobId& id) {
  return new_bytes({reinterpret_cast<const char*>(&id), sizeof id});
}

BlobId blob_id_from_python(std::string_view bytes) {
  engine::Reader reader(bytes);
  return take_fixed<BlobId>(reader);
}

}  // namespace relight::python

PYBIND11_MODULE(_native, module) {
  using namespace relight::python;
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
  py::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      std::rethrow_exception(exception);
    } catch (...) {
      raise_in_python();
    }
  });
  put_objects_on_huge_pages();
  module.attr("version") = relight::version();
  module.def("decode", &iterate_buffer);
  module.def("is_unshared_data", &is_unshared_data);
  module.def("digest", [](std::string_view bytes) { return relight::hash_bytes(bytes); });
  module.def("fix_hash_of_none", &fix_hash_of_none);
  module.attr("Row") = py::handle(reinterpret_cast<PyObject*>(row_type()));
  add_steps(module);
  add_partition_steps(module);
  bind_steps(module);
  bind_driver(module);
  bind_columns(module);
  bind_planning(module);
  bind_spark_settings(module);
  TaskClass task = bind_worker(module);
  bind_files(module, task);
  bind_partitions(module, task);
}
