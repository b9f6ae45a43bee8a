#include "chunks.hpp"

#include "record_loops.hpp"
#include "relight/engine/chunk_writer.hpp"
#include "runtime/containers.hpp"

namespace relight::python {
namespace {

/// Records that write_records() passes on still encoded.
class RecordChunks final : public PlainRecords {
 public:
  using PlainRecords::PlainRecords;
};

class PairChunks final : public ChunkStream {
  py::object take(engine::Reader& reader) override {
    const engine::Entry entry = reader.entry(entry_layout);
    py::object key = decoder_.decode(entry.key);
    return new_pair(std::move(key), decoder_.decode(entry.value));
  }
  runtime::Value take_value(engine::Reader& reader) override {
    const engine::Entry entry = reader.entry(entry_layout);
    const runtime::Value key = decoder_.decode_value(entry.key);
    return runtime::pair_of(key, decoder_.decode_value(entry.value));
  }

 public:
  using ChunkStream::ChunkStream;

  bool skip(std::uint64_t count) override {
    for (; count > 0; --count) {
      engine::Reader* const reader = at_next_record();
      if (reader == nullptr) return false;
      reader->entry(entry_layout);
    }
    return true;
  }
};

class BufferRecords final : public Stream {
 public:
  explicit BufferRecords(py::handle view) : view_(own(PyMemoryView_FromObject(view.ptr()))) {
    const Py_buffer* buffer = PyMemoryView_GET_BUFFER(view_.ptr());
    reader_ = engine::Reader(
        {static_cast<const char*>(buffer->buf), static_cast<std::size_t>(buffer->len)});
  }

  py::object next() override { return reader_.empty() ? py::object() : decoder_.decode(reader_); }
  runtime::Value next_value() override {
    runtime::start_record();
    return reader_.empty() ? runtime::end : decoder_.decode_value(reader_);
  }
  bool has_values() const override { return can_use_values(); }

 private:
  py::object view_;
  engine::Reader reader_;
  Decoder decoder_;
};

class ResultRecords final : public Stream {
 public:
  explicit ResultRecords(std::vector<std::string> results) : results_(std::move(results)) {}

  py::object next() override {
    while (reader_.empty()) {
      if (read_ == results_.size()) return {};
      current_ = std::exchange(results_[read_++], {});
      reader_ = engine::Reader(current_);
    }
    return decoder_.decode(reader_);
  }

 private:
  std::vector<std::string> results_;
  std::size_t read_ = 0;
  std::string current_;
  engine::Reader reader_;
  Decoder decoder_;
};

/// Calls `after_each` when a record has been appended to `buffer`.
template <class Then>
void encode_each(py::handle records, engine::Buffer& buffer, Then after_each) {
  Encoder encoder;
  for_each_record(Records(records), [&](const auto& record) {
    encoder.encode(record, buffer);
    after_each();
  });
}

}  // namespace

ChunkList::ChunkList(InputPtr input) : input_(std::move(input)) {
  for (std::string_view chunk = input_->next(); !chunk.empty(); chunk = input_->next()) {
    chunks_.push_back(chunk);
  }
}

bool ChunkStream::refill() {
  if (!input_) return false;
  task_->get();
  reader_ = engine::Reader(input_->next());
  if (reader_.empty()) input_.reset();
  return input_ != nullptr;
}

py::object iterate_records(const TaskPtr& task, InputPtr input) {
  return make_iterator<RecordChunks>(task, std::move(input));
}

py::object iterate_pairs(const TaskPtr& task, InputPtr input) {
  return make_iterator<PairChunks>(task, std::move(input));
}

py::object iterate_buffer(py::handle view) { return make_iterator<BufferRecords>(view); }

py::object iterate_results(std::vector<std::string> results) {
  return make_iterator<ResultRecords>(std::move(results));
}

InputPtr entries_of(py::handle pairs) {
  const auto* stream = dynamic_cast<PairChunks*>(stream_of(pairs));
  RELIGHT_CHECK(stream != nullptr);
  return stream->chunks();
}

void write_records(py::handle records, worker::Output& output) {
  if (auto* stored = dynamic_cast<RecordChunks*>(stream_of(records))) {
    for (std::string_view rest; !(rest = stored->next_encoded()).empty();) output.write(0, rest);
    return;
  }
  engine::ChunkWriter chunks([&](std::string_view chunk) { output.write(0, chunk); });
  encode_each(records, chunks.buffer(), [&] { chunks.flush_if_full(); });
  chunks.flush();
}

void encode_records(engine::Buffer& buffer, py::handle records) {
  encode_each(records, buffer, [] {});
}

}  // namespace relight::python
