#include "relight/api/record_wise.hpp"

#include <bit>

#include "relight/core/error.hpp"

namespace relight::detail {

NodeBuilder record_wise(const Lineage& parent, Call call, Keys keys, bool calls_user,
                        bool can_be_stored) {
  NodeBuilder builder = narrow(parent, call, keys);
  builder.spec.reads_all = true;
  builder.splitting = parent.splitting;
  if (calls_user && parent.splitting != Splitting::impossible) {
    builder.splitting = Splitting::worthwhile;
  }
  builder.spec.splittable = can_be_stored && builder.splitting == Splitting::worthwhile;
  return builder;
}

bool transfer_pieces(Step& step, const void* sink, void (*write)(Step&, StartBatch),
                     void (*read)(EachBatch, const void* sink)) {
  if (const auto pieces = step.task.read_pieces(step.node)) {
    const auto each_batch = [&](engine::FunctionRef<void(engine::Reader&, std::size_t)> decode) {
      for (auto chunk = pieces->next(); !chunk.empty(); chunk = pieces->next()) {
        for (engine::Reader reader(chunk); !reader.empty();) decode(reader, reader.varint());
      }
    };
    read(each_batch, sink);
    return true;
  }
  if (sink != nullptr) return false;
  const worker::Piece& piece = *step.task.piece();
  std::uint32_t turn = 0;
  engine::ChunkWriter chunks([&](std::string_view chunk) { step.output().write(turn, chunk); });
  write(step, [&](std::size_t records) -> engine::Buffer& {
    if (piece.turn() != turn) chunks.flush();
    chunks.flush_if_full();
    turn = piece.turn();
    engine::put_varint(chunks.buffer().extend(engine::varint_size(records)), records);
    return chunks.buffer();
  });
  chunks.flush();
  return true;
}

StateWatch::StateWatch(const Step& step, engine::FunctionRef<void(std::string&)> encode)
    : step_(step), encode_(encode) {
  if (step.task.piece() != nullptr) encode(at_start_);
}

void StateWatch::check() const {
  std::string now;
  if (step_.task.piece() != nullptr) encode_(now);
  if (now == at_start_) return;
  throw Error("the function of " + step_.node.name + " at " + step_.node.call_site +
              " keeps state from one record to the next");
}

void StateWatch::after_batch() {
  constexpr std::size_t quick_to_encode_bytes = 4096;
  if (std::has_single_bit(++batches_) || at_start_.size() <= quick_to_encode_bytes) check();
}

}  // namespace relight::detail
