#include "launch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>

#include <unistd.h>

#include "relight/core/aws_variables.hpp"
#include "relight/core/environment.hpp"
#include "relight/core/hash.hpp"
#include "relight/worker/mailbox.hpp"

namespace relight::executor {
namespace {

/// Each file that has to be fetched costs a round trip.
constexpr std::size_t installing_threads = 4;

std::string with_folder(std::string text, const std::string& folder) {
  constexpr std::string_view mark = "{app}";
  for (auto at = text.find(mark); at != std::string::npos;
       at = text.find(mark, at + folder.size())) {
    text.replace(at, mark.size(), folder);
  }
  return text;
}

bool is_secret(std::string_view variable) {
  constexpr std::array prefixes{"RELIGHT_KEY",          "RELIGHT_REDIS",   "RELIGHT_SPARK_CONF=",
                                "PYSPARK_SUBMIT_ARGS=", "REDIS_PASSWORD=", "REDISCLI_AUTH="};
  return std::ranges::any_of(prefixes, [&](const char* one) { return variable.starts_with(one); });
}

/// The defaults, overlaid with the executor's variables less its secrets, then the application's.
std::vector<std::string> worker_environment(const wire::ProgramT& program,
                                            const std::string& folder) {
  // A heap on huge pages grows several times faster.
  std::vector<std::string> variables{"GLIBC_TUNABLES=glibc.malloc.hugetlb=1"};
  for (const std::string& inherited : current_environment()) {
    if (!is_secret(inherited)) overlay_variable(variables, inherited);
  }
  for (const std::string& given : program.environment) {
    overlay_variable(variables, with_folder(given, folder));
  }
  protect_executor_credentials(variables, program.environment);
  overlay_variable(variables, std::string{worker::worker_variable} + "=1");
  return variables;
}

}  // namespace

Launch::Launch(AppId app, std::string_view program, const std::string& path)
    : app_(app), folder_(path) {
  auto decoded = wire::decode_table<wire::ProgramT>(program);
  files_ = std::move(decoded.files);
  for (const std::string& launcher : decoded.launchers) {
    launchers_.push_back(with_folder(launcher, path));
  }
  for (const std::string& argument : decoded.arguments) {
    command_.arguments.push_back(with_folder(argument, path));
  }
  command_.environment = worker_environment(decoded, path);
  const bool shared = access((decoded.directory + "/.").c_str(), X_OK) == 0;
  command_.directory = shared && !decoded.directory.empty() ? decoded.directory : path;
  command_.new_session = true;
  if (std::ranges::any_of(files_, &ShippedFiles::is_shipped, &wire::ProgramFileT::name)) {
    shipped_ = std::make_unique<ShippedFiles>(path);
    shipped_->offer_to(command_);
  }
}

void Launch::install(BlobStore& blobs, const Peers::Cancelled& cancelled) const {
  if (shipped_) shipped_->install();
  std::atomic<std::size_t> next = 0;
  const auto install_files = [&] {
    for (std::size_t one = 0; (one = next++) < files_.size();) {
      const wire::ProgramFileT& file = files_[one];
      const bool is_archive = ShippedFiles::is_archive(file.name);
      if (is_archive && shipped_->is_unpacked(file.name)) continue;
      install_file(file, blobs, cancelled);
      if (is_archive) shipped_->unpack(file.name, cancelled);
    }
  };
  std::array<std::future<void>, installing_threads - 1> helpers;
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, install_files);
  install_files();
  for (std::future<void>& helper : helpers) helper.get();
}

void Launch::install_file(const wire::ProgramFileT& file, BlobStore& blobs,
                          const Peers::Cancelled& cancelled) const {
  const std::string path = folder_.path() + "/" + file.name;
  BlobStore::Request request{app_, file.content, /*of_program=*/true, file.origin, {}, cancelled};
  // The stored copy may be bad, and then the one at the origin. The third is the driver's own.
  for (int links = 0; !map_if_content_is(file.content, path); ++links) {
    if (links == 3) throw Error(file.name + " has changed since the driver shared it");
    if (links == 2) request.origin.clear();
    BlobStore::File blob;
    try {
      blob = blobs.get(request);
    } catch (const Error& error) {
      throw Error("the executor lacks " + file.name + ": " + error.what());
    }
    request.damaged = blob->path;
    if (access(blob->path.c_str(), F_OK) == 0) folder_.link(blob->path, file.name);
  }
}

Child Launch::start(std::vector<int> descriptors, std::uint32_t cpus) const {
  Command full = command_;
  // Or OpenMP and BLAS would start a thread for every core of the machine in each worker.
  const std::string threads = "OMP_NUM_THREADS=";
  if (std::ranges::none_of(full.environment, [&](auto& one) { return one.starts_with(threads); })) {
    full.environment.push_back(threads + std::to_string(cpus));
  }
  full.descriptors = std::move(descriptors);
  full.arguments.emplace(full.arguments.begin());
  std::string failures;
  for (const std::string& launcher : launchers_) {
    full.arguments.front() = launcher;
    try {
      return spawn(full);
    } catch (const Error& error) {
      if (errno == EAGAIN || errno == ENOMEM || errno == EMFILE || errno == ENFILE) throw;
      failures += std::string{"; "} + error.what();
    }
  }
  throw Error("the executor has nothing to run the program with" + failures);
}

}  // namespace relight::executor
