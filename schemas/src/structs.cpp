#include "relight/wire/structs.hpp"

#include "relight/wire/common_generated.h"

namespace flatbuffers {

namespace wire = relight::wire;

wire::NodeKeyStruct Pack(const relight::NodeKey& key) { return {key.app, key.node}; }
wire::BlockIdStruct Pack(const relight::BlockId& id) { return {id.app, id.node, id.partition}; }
wire::BlobIdStruct Pack(const relight::BlobId& id) { return {id.high, id.low, id.size}; }
wire::ReadStruct Pack(const relight::Read& read) {
  return {read.node, read.partition, read.digest};
}
wire::EdgeStruct Pack(const relight::Edge& edge) {
  return {edge.parent, static_cast<std::uint8_t>(edge.mapping), edge.argument};
}

relight::NodeKey UnPack(const wire::NodeKeyStruct& key) { return {key.app(), key.node()}; }
relight::BlockId UnPack(const wire::BlockIdStruct& id) {
  return {id.app(), id.node(), id.partition()};
}
relight::BlobId UnPack(const wire::BlobIdStruct& id) { return {id.high(), id.low(), id.size()}; }
relight::Read UnPack(const wire::ReadStruct& read) {
  return {read.node(), read.partition(), read.digest()};
}
relight::Edge UnPack(const wire::EdgeStruct& edge) {
  return {edge.parent(), static_cast<relight::Mapping>(edge.mapping()), edge.argument()};
}

}  // namespace flatbuffers
