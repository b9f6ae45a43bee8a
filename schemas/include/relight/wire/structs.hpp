#pragma once

#include "relight/core/ids.hpp"
#include "relight/core/lineage.hpp"

// Lets messages hold the plain types of libs/core where the schemas have structs.

namespace relight::wire {
struct NodeKeyStruct;
struct BlockIdStruct;
struct BlobIdStruct;
struct ReadStruct;
struct EdgeStruct;
}  // namespace relight::wire

namespace flatbuffers {

relight::wire::NodeKeyStruct Pack(const relight::NodeKey& key);
relight::wire::BlockIdStruct Pack(const relight::BlockId& id);
relight::wire::BlobIdStruct Pack(const relight::BlobId& id);
relight::wire::ReadStruct Pack(const relight::Read& read);
relight::wire::EdgeStruct Pack(const relight::Edge& edge);

relight::NodeKey UnPack(const relight::wire::NodeKeyStruct& key);
relight::BlockId UnPack(const relight::wire::BlockIdStruct& id);
relight::BlobId UnPack(const relight::wire::BlobIdStruct& id);
relight::Read UnPack(const relight::wire::ReadStruct& read);
relight::Edge UnPack(const relight::wire::EdgeStruct& edge);

}  // namespace flatbuffers
