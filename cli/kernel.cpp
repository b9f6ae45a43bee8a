#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "relight/core/error.hpp"
#include "relight/core/process.hpp"
#include "submission.hpp"

namespace relight::cli {
namespace {

struct KernelOptions {
  std::string id = "relight";
  std::string prefix;
  Target target;
};

/// Where Jupyter looks for this user's kernels.
std::filesystem::path jupyter_data_folder() {
  for (const auto& [name, rest] : {std::pair{"JUPYTER_DATA_DIR", ""},
                                   {"XDG_DATA_HOME", "/jupyter"},
                                   {"HOME", "/.local/share/jupyter"}}) {
    const char* folder = std::getenv(name);
    if (folder != nullptr && *folder != '\0') return std::string{folder} + rest;
  }
  throw Error("HOME is not set, so say with --jupyter-prefix where Jupyter is");
}

void install_kernel(const KernelOptions& options) {
  namespace fs = std::filesystem;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  };
  if (options.id.empty() || !std::ranges::all_of(options.id, is_plain)) {
    throw Error("--kernel-name must be letters, digits, '-' or '_'");
  }
  // Jupyter may run in another environment, so the kernel remembers what matters of this one.
  nlohmann::json variables = nlohmann::json::object();
  const Target& target = options.target;
  if (!target.planner.empty()) variables["RELIGHT_PLANNER"] = target.planner;
  if (!target.key_file.empty())
    variables["RELIGHT_KEY_FILE"] = fs::absolute(target.key_file).string();
  variables["RELIGHT_APP_NAME"] = "notebook";
  const std::string python = python_launcher({}).front();
  variables["PYSPARK_DRIVER_PYTHON"] = python;
  const Child check = spawn(
      {.arguments = {python, "-c", "import ipykernel"}, .environment = current_environment()});
  if (wait_for_exit(check.pid) != 0) {
    throw Error(python + " lacks ipykernel: install it, or name another in PYSPARK_DRIVER_PYTHON");
  }
  const nlohmann::json kernel{
      {"argv",
       {current_executable(), "submit", "-m", "ipykernel_launcher", "-f", "{connection_file}"}},
      {"display_name", options.id == "relight" ? "Relight" : "Relight (" + options.id + ")"},
      {"language", "python"},
      {"env", variables}};

  const fs::path data =
      options.prefix.empty() ? jupyter_data_folder() : fs::path{options.prefix} / "share/jupyter";
  const fs::path folder = data / "kernels" / options.id;
  fs::create_directories(folder);
  replace_file(folder / "kernel.json", kernel.dump(2) + "\n", 0644);
  fmt::print(stderr, "Installed the kernel in {}. Its notebooks use {}.\n", folder.string(),
             target.planner.empty() ? "an embedded cluster" : "the cluster at " + target.planner);
  if (options.prefix.empty() || target.key_file.empty()) return;
  std::error_code absent;
  const fs::perms mode = fs::status(target.key_file, absent).permissions();
  if ((mode & (fs::perms::group_read | fs::perms::others_read)) == fs::perms::none) {
    fmt::print(
        stderr,
        "Only its owner can read {}, so the kernel will fail for other users. To admit them, "
        "run this again with a --key-file that they can read.\n",
        target.key_file);
  }
}

}  // namespace

void add_kernel(Flags& root) {
  static KernelOptions options;
  Flags flags =
      root.command("kernel", "Install a Jupyter kernel in which `import pyspark` gives Relight",
                   [] { install_kernel(options); });
  flags.text("kernel-name", options.id, "The kernel's name; give each cluster's kernel its own");
  flags.text("jupyter-prefix", options.prefix,
             "Install under PREFIX/share/jupyter, not for this user");
  options.target.add_flags(flags);
}

}  // namespace relight::cli
