#pragma once

/// All that a Relight program needs. docs/cpp.md is the guide, and these headers are the reference:
///
///     api/context.hpp      Context: the connection to a cluster, and the sources of datasets
///     api/dataset.hpp      Dataset: transformations and actions
///     api/shared.hpp       Broadcast and Accumulator
///     api/records.hpp      Records: one partition as a range
///     api/partitioner.hpp  Partitioner
///     api/text.hpp         words, split and parse
///     core/error.hpp       Error, FatalError and JobError

#include "relight/api/context.hpp"
#include "relight/api/dataset.hpp"
#include "relight/api/ops/by_key.hpp"
#include "relight/api/ops/collect.hpp"
#include "relight/api/ops/context.hpp"
#include "relight/api/ops/join.hpp"
#include "relight/api/ops/map.hpp"
#include "relight/api/ops/pairs.hpp"
#include "relight/api/ops/partitions.hpp"
#include "relight/api/ops/reduce.hpp"
#include "relight/api/ops/reshape.hpp"
#include "relight/api/ops/sample.hpp"
#include "relight/api/ops/save.hpp"
#include "relight/api/ops/scheduling.hpp"
#include "relight/api/ops/sets.hpp"
#include "relight/api/ops/sort.hpp"
#include "relight/api/ops/statistics.hpp"
#include "relight/api/ops/storage.hpp"
#include "relight/api/parquet.hpp"
#include "relight/api/sources.hpp"
#include "relight/api/text.hpp"
#include "relight/core/error.hpp"
