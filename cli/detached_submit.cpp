#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>
#include <sys/mman.h>

#include "detached_records.hpp"
#include "relight/client/program.hpp"
#include "relight/client/settings.hpp"
#include "relight/core/process.hpp"
#include "relight/io/file_system.hpp"
#include "seal.hpp"

namespace relight::cli {
namespace {

constexpr std::uint64_t max_detached_bytes = 256 * MiB;
constexpr std::size_t max_unfinished_drivers = 1000;

/// A program and the files that are stored with it.
struct Upload {
  void add(std::string name, const std::string& path) {
    const std::uint64_t bytes = std::filesystem::file_size(path);
    if (content.size() + bytes > max_detached_bytes) {
      throw Error(
          fmt::format("a detached program and its files are limited to {}, and {} goes past that",
                      format_bytes(max_detached_bytes), path));
    }
    const std::size_t before = content.size();
    content += read_file(path);
    wire::DetachedFileT& file = program.files.emplace_back();
    file.name = std::move(name);
    file.bytes = content.size() - before;
  }

  wire::DetachedProgramT program;
  std::string content;
};

/// Adds the shared libraries that `ldd` finds for a binary, except the C runtime.
void add_libraries(Upload& upload, const std::string& path) {
  const Fd listing{memfd_create("ldd", MFD_CLOEXEC)};
  wait_for_exit(spawn({.arguments = {"ldd", std::filesystem::absolute(path)},
                       .environment = current_environment(),
                       .descriptors = {-1, listing.get()}})
                    .pid);
  std::istringstream lines{std::string{MappedFile(listing.get(), "the output of ldd").bytes()}};
  for (std::string name, line; lines >> name && std::getline(lines, line);) {
    if (!line.starts_with(" => ") || client::is_c_runtime(name)) continue;
    if (line == " => not found")
      throw Error(fmt::format("{} needs {}, which is missing", path, name));
    upload.add("lib/" + name, line.substr(4, line.rfind(" (") - 4));
  }
}

/// Adds the local files in a comma-separated list, and returns the list with their new paths.
std::string add_listed_files(Upload& upload, const std::string& list) {
  std::vector<std::string> entries;
  boost::split(entries, list, boost::is_any_of(","));
  for (std::string& entry : entries) {
    if (entry.empty() || (entry.find("://") != std::string::npos && !entry.starts_with("file:"))) {
      continue;  // The driver downloads it.
    }
    // An entry may end in "#" and the name that tasks use.
    const std::size_t alias = std::filesystem::exists(io::resolve_path(entry))
                                  ? entry.size()
                                  : std::min(entry.rfind('#'), entry.size());
    const std::string path = io::resolve_path(entry.substr(0, alias));
    if (!std::filesystem::is_regular_file(path)) {
      fmt::print(stderr, "relight: {} is not a file here, so the executors must have it\n", path);
      continue;
    }
    const std::string name = fmt::format("files/{}/{}", upload.program.files.size(),
                                         std::filesystem::path{path}.filename().string());
    upload.add(name, path);
    entry.replace(0, alias, detached_folder + name);
  }
  return fmt::format("{}", fmt::join(entries, ","));
}

void refuse_secrets(const client::SparkConf& conf) {
  for (const auto& [name, value] : conf) {
    if (!client::is_secret_setting(name) || value.empty()) continue;
    throw Error(fmt::format(
        "the setting {} is refused: a detached driver's settings are stored in Redis, and S3 keys "
        "never are. Give the executors AWS_* variables instead",
        name));
  }
}

/// The RELIGHT_* variables that the driver gets. Addresses, secrets and the request to detach stay
/// on this machine.
std::vector<std::string> driver_variables(const client::SparkConf& conf) {
  constexpr std::array withheld{
      "RELIGHT_REDIS",        "RELIGHT_PLANNER=", "RELIGHT_KEY_FILE=",  "RELIGHT_DETACH=",
      "RELIGHT_DEPLOY_MODE=", "RELIGHT_MASTER=",  "RELIGHT_SPARK_CONF="};
  std::vector<std::string> variables = current_environment();
  std::erase_if(variables, [&](const std::string& entry) {
    return !entry.starts_with("RELIGHT_") ||
           std::ranges::any_of(withheld, [&](const char* one) { return entry.starts_with(one); });
  });
  if (!variable("user")) variables.push_back("RELIGHT_USER=" + current_user());
  variables.push_back("RELIGHT_SPARK_CONF=" + client::encode_submitted_settings(conf));
  return variables;
}

}  // namespace

std::string submit_detached(const Target& target, client::SparkConf conf,
                            const std::vector<std::string>& command) {
  refuse_secrets(conf);
  const std::filesystem::path path = command.at(0);
  if (!std::filesystem::is_regular_file(path)) throw Error(command[0] + " is not a file");
  Upload upload;
  upload.add("bin/" + path.filename().string(), path);
  if (upload.content.starts_with("\177ELF")) add_libraries(upload, path);
  for (const char* name : {"spark.submit.pyFiles", "spark.files", "spark.archives"}) {
    if (conf.contains(name)) conf[name] = add_listed_files(upload, conf[name]);
  }
  upload.program.arguments.assign(command.begin() + 1, command.end());
  upload.program.environment = driver_variables(conf);
  upload.program.directory = std::filesystem::current_path();

  wire::DetachedStatusT status;
  status.command = fmt::format("{:.1000}", fmt::format("{}", fmt::join(command, " ")));
  status.submitted_ms = to_micros(std::chrono::system_clock::now().time_since_epoch()) / 1000;

  const auto key = bus::ClusterKey::from_file(target.key_file);
  upload.program.format_version = status.format_version = key ? sealed_format : plain_format;
  if (key) {
    upload.content = seal(*key, upload.content);
    status.command = seal(*key, status.command);
    for (std::string& text : upload.program.arguments) text = seal(*key, text);
    for (std::string& text : upload.program.environment) text = seal(*key, text);
  }

  client::StoreClient queue = open_collection(target, wire::detached_queue_collection);
  if (queue.list().size() >= max_unfinished_drivers) {
    throw Error(
        fmt::format("the cluster already has {} unfinished detached drivers, which is the limit",
                    max_unfinished_drivers));
  }
  std::string id = to_hex(random_id());
  open_collection(target, wire::detached_status_collection).put(id, wire::encode_table(status), {});
  try {
    queue.put(id, wire::encode_table(upload.program), upload.content);
  } catch (const Error&) {
    open_collection(target, wire::detached_status_collection).remove(id);
    throw;
  }
  return id;
}

}  // namespace relight::cli
