#include "relight/api/ops/context.hpp"

#include "application.hpp"
#include "relight/client/packing.hpp"

namespace relight::detail {
namespace {

/// One for each slot, but no more than about sixteen million records in each.
std::int64_t partitions_for(Application& application, std::int64_t wanted, std::uint64_t records) {
  if (wanted != 0) return wanted;
  const std::uint64_t slots = application.session().default_parallelism();
  const std::uint64_t rounds = std::min<std::uint64_t>((records >> 24) / slots + 1, 1024);
  return static_cast<std::int64_t>(rounds * slots);
}

/// How many of `count` records come before a partition.
std::uint64_t records_before(std::uint64_t count, Partition partition, Partition partitions) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(count) * partition / partitions);
}

void count_up(Step& step, const Sink<std::int64_t>& sink, std::int64_t begin, std::uint64_t count) {
  const std::uint64_t before = records_before(count, step.partition, step.node.partitions);
  const std::uint64_t first = static_cast<std::uint64_t>(begin) + before;
  Batch<std::int64_t> batch(sink);
  batch.add_each(records_before(count, step.partition + 1, step.node.partitions) - before,
                 [&](std::size_t i) { return static_cast<std::int64_t>(first + i); });
  batch.flush();
}

}  // namespace

LineagePtr parallelize(const ApplicationPtr& application, Call call, std::size_t count,
                       std::int64_t partitions,
                       engine::FunctionRef<void(std::size_t, engine::Buffer&)> encode_next,
                       Step::Thunk decode) {
  NodeBuilder builder = source(application, call, partitions_for(*application, partitions, count));
  const Partition parts = builder.spec.partitions;
  client::PackedPartitions packed = client::pack_partitions(
      parts,
      [&](Partition p, engine::Buffer& bytes) {
        encode_next(records_before(count, p + 1, parts) - records_before(count, p, parts), bytes);
      },
      [&](engine::Buffer& bytes) { return application->session().share(std::move(bytes)); });
  Code code = make_code(decode, as_values(packed.slices), packed.rest.view());
  code.blobs = std::move(packed.blobs);
  return builder.finish(std::move(code));
}

std::string_view parallelized_records(Step& step, engine::Reader& values) {
  const client::Slice slice = engine::decode<Values<client::Slice>>(values)[step.partition];
  const auto bytes =
      slice.blob.size == 0 ? engine::decode<std::string_view>(values) : step.task.blob(slice.blob);
  return bytes.substr(slice.offset, slice.size);
}

}  // namespace relight::detail

namespace relight {

Context::Context() : Context(Settings::from_environment()) {}

Context::Context(Settings settings)
    : application_(std::make_shared<detail::Application>(std::move(settings))) {}

Context::~Context() { stop(); }

void Context::stop() { application_->session().stop(); }

std::string Context::web_url() const { return application_->session().web_url(); }

int Context::default_parallelism() const {
  return static_cast<int>(application_->session().default_parallelism());
}

const Settings& Context::settings() const { return application_->session().settings(); }

Dataset<std::int64_t> Context::range(std::int64_t begin, std::int64_t end, std::int64_t partitions,
                                     Site site) const {
  const std::uint64_t count =
      end > begin ? static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin) : 0;
  return detail::define<std::int64_t>(
      detail::source(application_, {"range", site},
                     detail::partitions_for(*application_, partitions, count)),
      [](auto&... arguments) { detail::count_up(arguments...); }, begin, count);
}

JobOptions& Context::job_options() const { return application_->job_options(); }

void Context::set_job_description(std::string description) const {
  job_options().description = std::move(description);
}

void Context::set_job_group(std::string group, std::string description) const {
  job_options().group = std::move(group);
  set_job_description(std::move(description));
}

void Context::cancel_job_group(std::string_view group) const {
  application_->session().cancel_group(group);
}

void Context::cancel_all_jobs() const { application_->session().cancel_all(); }

void Context::set_checkpoint_dir(std::string directory) const {
  application_->session().set_checkpoint_dir(std::move(directory));
}

}  // namespace relight
