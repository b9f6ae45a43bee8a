#pragma once

#include <functional>
#include <memory>

#include "executor/executor.hpp"
#include "folder.hpp"
#include "peers.hpp"
#include "relight/blocks/store.hpp"
#include "relight/wire/worker.hpp"

namespace relight::executor {

struct BlockSources {
  ExecutorId self;
  const blocks::Store& store;
  Peers& peers;
};

/// Gets what a task of `set` asks for from the executors that the plan names, asking each once.
/// What is not small ends up in files in `scratch`. `done` is called once, perhaps at once. Throws
/// wire::Malformed if the plan has no such input.
void fetch(const BlockSources& sources, std::shared_ptr<const TaskSet> set,
           const wire::FetchT& request, std::shared_ptr<const Folder> scratch,
           std::function<void(wire::FetchedT)> done);

}  // namespace relight::executor
