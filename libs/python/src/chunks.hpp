#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codec.hpp"
#include "running_task.hpp"
#include "step_function.hpp"
#include "stream.hpp"

/// Converts between Python's iterators and the engine's chunks of encoded records or entries.
namespace relight::python {

using InputPtr = std::shared_ptr<worker::Input>;

/// Keys and values are both encoded values, of any size.
inline constexpr engine::Layout entry_layout{};

/// All the chunks of an input, which can be read more than once.
class ChunkList final : public worker::Input {
 public:
  explicit ChunkList(InputPtr input);

  std::string_view next() override { return read_ < chunks_.size() ? chunks_[read_++] : ""; }
  std::uint64_t bytes() const override { return input_->bytes(); }
  void rewind() { read_ = 0; }

  /// Whether `holds` is true of every key, if the chunks hold entries.
  template <class Predicate>
  bool all_keys(Predicate holds) const {
    for (const std::string_view chunk : chunks_) {
      for (engine::Reader reader(chunk); !reader.empty();) {
        if (!holds(reader.entry(entry_layout).key)) return false;
      }
    }
    return true;
  }

 private:
  InputPtr input_;
  std::vector<std::string_view> chunks_;
  std::size_t read_ = 0;
};

/// Decodes the records of an input, one at a time. A large group is copied out of it, since the
/// user's code may keep the group past the task, with which an input's bytes can go.
class ChunkStream : public Stream {
 public:
  ChunkStream(TaskPtr task, InputPtr input) : input_(std::move(input)), task_(std::move(task)) {
    expect_input(input_->bytes());
  }

  py::object next() final {
    if (reader_.empty() && !refill()) return {};
    return take(reader_);
  }

  runtime::Value next_value() final {
    runtime::start_record();
    return reader_.empty() && !refill() ? runtime::end : take_value(reader_);
  }
  bool has_values() const final { return can_use_values(); }

  /// The chunks, for a reader that does not decode them. The stream must not have been read.
  const InputPtr& chunks() const { return input_; }

  /// Takes what is left of one chunk without decoding it. Empty at the end.
  std::string_view next_encoded() {
    if (reader_.empty() && !refill()) return {};
    return reader_.take(reader_.size());
  }

 protected:
  virtual py::object take(engine::Reader& reader) = 0;
  virtual runtime::Value take_value(engine::Reader& reader) = 0;

  /// Null at the end.
  engine::Reader* at_next_record() { return reader_.empty() && !refill() ? nullptr : &reader_; }

  Decoder decoder_;
  InputPtr input_;

 private:
  bool refill();

  TaskPtr task_;
  engine::Reader reader_;
};

/// Records that are always decoded. Passing on those of a piece still encoded would give the task's
/// output other chunks than a whole partition gives it.
class PlainRecords : public ChunkStream {
  py::object take(engine::Reader& reader) final { return decoder_.decode(reader); }
  runtime::Value take_value(engine::Reader& reader) final { return decoder_.decode_value(reader); }

 public:
  using ChunkStream::ChunkStream;
};

py::object iterate_records(const TaskPtr& task, InputPtr input);
py::object iterate_pairs(const TaskPtr& task, InputPtr input);
/// An iterator over the encoded records in a memoryview.
py::object iterate_buffer(py::handle view);
/// An iterator over the records of a job's results. It frees each result once it has read it.
py::object iterate_results(std::vector<std::string> results);

/// The entries behind what iterate_pairs() returned.
InputPtr entries_of(py::handle pairs);

void write_records(py::handle records, worker::Output& output);
void encode_records(engine::Buffer& buffer, py::handle records);

}  // namespace relight::python
