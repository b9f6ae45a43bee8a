#include "local_merge.hpp"

#include <array>

#include "chunks.hpp"
#include "keys.hpp"
#include "relight/engine/key_table.hpp"

namespace relight::python {
namespace {

class EntryChunks final : public Stream {
 public:
  explicit EntryChunks(py::handle entries)
      : entries_(hold(entries.ptr())), stream_(dynamic_cast<ChunkStream&>(*stream_of(entries))) {}

  py::object next() override {
    const std::string_view chunk = stream_.next_encoded();
    return chunk.empty() ? py::object() : new_bytes(chunk);
  }

 private:
  py::object entries_;
  ChunkStream& stream_;
};

template <class Visit>
void for_each_batch(const std::vector<std::string_view>& chunks, Visit visit) {
  std::array<engine::Entry, engine::batch_entries> batch;
  for (const std::string_view chunk : chunks) {
    for (engine::Reader reader(chunk); !reader.empty();) {
      std::size_t count = 0;
      while (count < batch.size() && !reader.empty()) batch[count++] = reader.entry(entry_layout);
      visit(std::span<const engine::Entry>(batch.data(), count));
      checked(PyErr_CheckSignals());
    }
  }
}

/// Equal keys have equal bytes, so only the distinct ones become objects.
void merge_exact(const std::vector<std::string_view>& chunks, py::handle merge, py::handle dict) {
  Decoder decoder;
  engine::KeyTable keys;
  std::vector<py::object> values;
  for_each_batch(chunks, [&](std::span<const engine::Entry> batch) {
    std::array<engine::KeyId, engine::batch_entries> ids;
    keys.intern(batch, ids.data(), {values.data(), sizeof(py::object)});
    for (const engine::KeyId id : std::span(ids.data(), batch.size())) {
      if (id < values.size()) __builtin_prefetch(values[id].ptr());
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      py::object value = decoder.decode(batch[i].value);
      if (ids[i] == values.size()) {
        values.push_back(std::move(value));
      } else {
        values[ids[i]] = call(merge, values[ids[i]], value);
      }
    }
  });
  for (engine::KeyId id = 0; id < values.size(); ++id) {
    const py::object value = std::move(values[id]);
    checked(PyDict_SetItem(dict.ptr(), decoder.decode(keys.key(id)).ptr(), value.ptr()));
  }
}

void merge_any(const std::vector<std::string_view>& chunks, py::handle merge, py::handle dict) {
  Decoder decoder;
  for_each_batch(chunks, [&](std::span<const engine::Entry> batch) {
    for (const engine::Entry& entry : batch) {
      const py::object key = decoder.decode(entry.key);
      py::object value = decoder.decode(entry.value);
      if (const py::object earlier = hold(PyDict_GetItemWithError(dict.ptr(), key.ptr()))) {
        value = call(merge, earlier, value);
      } else if (PyErr_Occurred() != nullptr) {
        throw Raised{};
      }
      checked(PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()));
    }
  });
}

}  // namespace

py::object chunks_of_entries(py::handle entries) {
  RELIGHT_CHECK(stream_of(entries) != nullptr);
  return make_iterator<EntryChunks>(entries);
}

void merge_chunks(const std::vector<std::string_view>& chunks, py::handle merge, py::handle dict) {
  bool are_exact = true;
  for_each_batch(chunks, [&](std::span<const engine::Entry> batch) {
    are_exact = are_exact && std::ranges::all_of(batch, is_exact, &engine::Entry::key);
  });
  (are_exact ? merge_exact : merge_any)(chunks, merge, dict);
}

}  // namespace relight::python
