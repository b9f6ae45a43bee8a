#include "relight/client/program.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <dlfcn.h>
#include <link.h>

#include "relight/core/error.hpp"
#include "relight/core/process.hpp"

namespace relight::client {
namespace {

constexpr std::string_view library_path = "LD_LIBRARY_PATH={app}/lib";

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// A null `name` stands for the program. Returns null if no such module is loaded.
const link_map* loaded_module(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  link_map* module = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, &module);
  dlclose(handle);
  return module;
}

std::vector<std::string> needed_by(const link_map& module) {
  std::vector<std::string> names;
  const char* strings = nullptr;
  for (const auto* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  for (const auto* entry = module.l_ld; strings != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) names.emplace_back(strings + entry->d_un.d_val);
  }
  return names;
}

struct Library {
  /// As the module that needs it names it.
  std::string name;
  const link_map* module;
};

/// All that the loader brings in with `root`, directly or not.
std::vector<Library> libraries_of(const link_map& root) {
  std::vector<Library> libraries{{"", &root}};
  for (std::size_t next = 0; next < libraries.size(); ++next) {
    for (std::string& name : needed_by(*libraries[next].module)) {
      const link_map* module = loaded_module(name.c_str());
      if (module != nullptr && std::ranges::count(libraries, module, &Library::module) == 0) {
        libraries.push_back({std::move(name), module});
      }
    }
  }
  libraries.erase(libraries.begin());
  return libraries;
}

void add_libraries(Program& program, const link_map& root) {
  for (const Library& library : libraries_of(root)) {
    const std::string name = file_name_of(library.name);
    if (is_c_runtime(name)) continue;
    if (std::ranges::count(program.files, "lib/" + name, &Program::File::name) > 0) continue;
    program.files.push_back({.name = "lib/" + name, .path = library.module->l_name});
  }
  if (std::ranges::count(program.environment, library_path) == 0) {
    program.environment.emplace_back(library_path);
  }
}

}  // namespace

bool is_c_runtime(std::string_view name) {
  constexpr std::array stems{"ld-linux",   "linux-vdso.", "libc.",  "libm.",   "libmvec.",
                             "libdl.",     "libpthread.", "librt.", "libanl.", "libutil.",
                             "libresolv.", "libnsl.",     "libnss_"};
  return std::ranges::any_of(stems, [&](const char* stem) { return name.starts_with(stem); });
}

Program Program::this_executable() {
  const std::string path = current_executable();
  const std::string name = "bin/" + file_name_of(path);
  Program program;
  program.files.push_back({.name = name, .path = path, .executable = true});
  program.launchers.push_back("{app}/" + name);
  if (const link_map* module = loaded_module(nullptr)) add_libraries(program, *module);
  return program;
}

void Program::add_libraries_of(const std::string& path) {
  const link_map* module = loaded_module(path.c_str());
  if (module == nullptr) throw Error("cannot list the libraries of " + path + ": it is not loaded");
  add_libraries(*this, *module);
}

bool is_shipped(const void* code) {
  static const std::vector<const link_map*> shipped = [] {
    std::vector<const link_map*> modules{loaded_module(nullptr)};
    for (const Library& library : libraries_of(*modules.front())) {
      if (!is_c_runtime(file_name_of(library.name))) modules.push_back(library.module);
    }
    return modules;
  }();
  dl_find_object found{};
  return _dl_find_object(const_cast<void*>(code), &found) == 0 &&
         std::ranges::count(shipped, found.dlfo_link_map) > 0;
}

}  // namespace relight::client
