#include "relight/api/code.hpp"

#include <algorithm>

#include <dlfcn.h>
#include <link.h>

#include "relight/api/partitioner.hpp"
#include "relight/client/program.hpp"
#include "relight/core/error.hpp"

namespace relight::detail {
namespace {

thread_local Code* code_being_made = nullptr;

/// Empty for the program itself. A library lies in another folder on an executor.
std::string_view module_name(const link_map& module) {
  const std::string_view path = module.l_name;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

FunctionName name_function(AnyFunction function) {
  void* const address = reinterpret_cast<void*>(function);
  dl_find_object found{};
  if (!client::is_shipped(address) || _dl_find_object(address, &found) != 0) {
    throw Error(
        "a function pointer is null, or points into the C library or one loaded with dlopen, which "
        "are not sent to workers; call the function from a lambda");
  }
  const link_map& module = *found.dlfo_link_map;
  return {module_name(module), reinterpret_cast<std::uintptr_t>(address) - module.l_addr};
}

AnyFunction find_function(FunctionName name) {
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (module_name(*module) == name.first) {
      return reinterpret_cast<AnyFunction>(module->l_addr + name.second);
    }
  }
  throw FatalError("the worker has not loaded " + std::string(name.first));
}

Code::Code() = default;
Code::Code(Code&&) noexcept = default;
Code::~Code() = default;

CodeWriter::CodeWriter(Code& code, AnyFunction function) : code_(code), outer_(code_being_made) {
  append(function);  // It may throw, and then no destructor runs.
  code_being_made = &code;
}

CodeWriter::~CodeWriter() { code_being_made = outer_; }

char* CodeWriter::extend(std::size_t size) {
  const std::size_t before = code_.bytes.size();
  code_.bytes.resize(before + size);
  return code_.bytes.data() + before;
}

void CodeWriter::note(const client::BlobPtr& blob) {
  if (code_being_made == nullptr) return;
  auto& blobs = code_being_made->blobs;
  if (std::find(blobs.begin(), blobs.end(), blob) == blobs.end()) blobs.push_back(blob);
}

std::unique_ptr<Router> Router::open(CodeView code, Partition count) {
  if (code.bytes.empty()) return nullptr;
  engine::Reader values(code.bytes);
  return engine::decode<Factory>(values)(values, count);
}

}  // namespace relight::detail

namespace relight {

Partitioner::Partitioner(Partition partitions, detail::Code code)
    : partitions_(partitions), code_(std::make_shared<const detail::Code>(std::move(code))) {}

bool Partitioner::operator==(const Partitioner& other) const {
  return partitions_ == other.partitions_ && code().bytes == other.code().bytes;
}

detail::CodeView Partitioner::code() const {
  return code_ ? detail::CodeView{code_->bytes, code_->blobs} : detail::CodeView{};
}

}  // namespace relight
