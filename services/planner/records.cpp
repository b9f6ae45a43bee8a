#include "relight/wire/records.hpp"

#include <utility>

#include "planner/steps.hpp"

namespace relight::planner {
namespace {

const std::string executors_key = std::string{key_prefix} + "executors";
const std::string blocks_key_prefix = std::string{key_prefix} + "blocks:";

std::string blocks_key(AppId app) { return blocks_key_prefix + to_hex(app); }

std::string page_field(Page page) { return fmt::format("{}:{}", page.node, page.index); }

void load_page(State& state, const Record& record) {
  auto page = wire::decode_record<wire::BlockPageT>(record.value);
  if (page.app == 0 || blocks_key(page.app) != record.key ||
      page_field({page.node, page.index}) != record.field) {
    throw wire::Malformed("it is filed under the wrong name");
  }
  App& app = expect_app(state, page.app);
  app.recorded_pages.insert({page.node, page.index});
  app.changed_pages.insert({page.node, page.index});
  for (wire::BlockInfoT& block : page.blocks) {
    block.id.app = app.id;
    offer_block(state, app, 0, std::move(block));
  }
}

void load_executor(State& state, const Record& record) {
  const ExecutorId id = wire::decode_record<wire::ExecutorRecordT>(record.value).id;
  if (id == 0 || to_hex(id) != record.field) throw wire::Malformed("it names no executor");
  state.executors[id].info.id = id;
}

void write_page(State& state, App& app, const std::string& key, Page page) {
  wire::BlockPageT record{.app = app.id, .node = page.node, .index = page.index};
  if (const Node* node = find(app.nodes, page.node)) {
    for (Partition i = 0; i < Page::size; ++i) {
      const Partition partition = page.index * Page::size + i;
      if (const Block* block = node->block(partition)) {
        record.blocks.push_back(block_info({app.id, page.node, partition}, *block));
      }
    }
  }
  auto& writes = state.out.effects.writes;
  if (!record.blocks.empty()) {
    app.recorded_pages.insert(page);
    writes.push_back({key, page_field(page), wire::encode_record(record)});
  } else if (app.recorded_pages.erase(page) != 0) {
    writes.push_back({key, page_field(page), std::nullopt});
  }
}

}  // namespace

void load_records(State& state, const std::vector<Record>& records) {
  for (const Record& record : records) {
    try {
      if (record.key == executors_key) {
        load_executor(state, record);
      } else if (record.key.starts_with(blocks_key_prefix)) {
        load_page(state, record);
      } else {
        load_history(state, record);
      }
    } catch (const wire::Malformed& error) {
      state.out.log(log::Level::warn, fmt::format("deleting field {:?} of Redis key {:?}: {}",
                                                  record.field, record.key, error.what()));
      state.out.effects.writes.push_back({record.key, record.field, std::nullopt});
    }
  }
  finish_loading_history(state);
}

void record_page(State& state, App& app, Page page) {
  app.changed_pages.insert(page);
  state.apps_to_record.insert(app.id);
  arm(state.timers.records, state.now + state.settings.record_delay);
}

void record_executor(State& state, ExecutorId id) {
  state.executors_to_record.insert(id);
  arm(state.timers.records, state.now);
}

void record_everything(State& state) {
  for (const auto& [id, executor] : state.executors) record_executor(state, id);
  for (auto& [id, app] : state.apps) {
    for (const Page page : app.recorded_pages) record_page(state, app, page);
  }
  for (const auto& [key, job] : state.history.jobs) record_job(state, key);
  for (const auto& [id, app] : state.history.apps) record_app(state, id);
  arm(state.timers.records, state.now);
  arm(state.timers.history, state.now);
}

void erase_records(State& state, const App& app) {
  state.apps_to_record.erase(app.id);
  if (!app.recorded_pages.empty()) state.out.effects.writes.push_back({blocks_key(app.id)});
}

void write_records(State& state) {
  for (const ExecutorId id : std::exchange(state.executors_to_record, {})) {
    Write& write = state.out.effects.writes.emplace_back(Write{executors_key, to_hex(id)});
    if (state.executors.contains(id)) {
      wire::ExecutorRecordT record{.id = id};
      write.value = wire::encode_record(record);
    }
  }
  for (const AppId id : std::exchange(state.apps_to_record, {})) {
    App& app = state.apps.at(id);
    // What was loaded stays in Redis until it has been checked; settle() asks again.
    if (!app.settled && !app.backlog.blocks.empty()) continue;
    const std::string key = blocks_key(id);
    for (const Page page : std::exchange(app.changed_pages, {})) write_page(state, app, key, page);
  }
}

}  // namespace relight::planner
