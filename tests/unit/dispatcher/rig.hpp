#pragma once

#include <deque>
#include <map>

#include <gmock/gmock.h>

#include "dispatcher/dispatcher.hpp"

namespace relight::dispatcher {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using wire::SetEnd;
using wire::TaskStatus;

/// What a test says of a task set.
struct Set {
  NodeId node = 1;
  Partition tasks = 1;
  AppId app = 1;
  /// Instead of all partitions below `tasks`.
  std::vector<Partition> only;
  std::vector<ExecutorId> preferred;
  std::uint64_t preferred_bytes = 0;
  std::vector<ExecutorId> excluded;
  std::uint64_t priority = 0;
  wire::PolicyT policy;
  std::uint32_t first_attempt = 0;
  /// How many of the latest reports the planner had not seen.
  std::uint64_t reports_unseen = 0;
  std::string plan = "plan";
};

/// A dispatcher with a planner and executors that tests play. Every call is a turn of its own,
/// after which the state is validated. Every test ends with a check that nothing is left behind.
class Rig : public testing::Test {
 protected:
  struct Launched {
    NodeKey stage;
    TaskSetId set = 0;
    wire::Task task;
    std::vector<wire::GrantT> grant;
  };
  struct Peer {
    SessionId session = 0;
    /// Those that have not ended, oldest first.
    std::deque<Launched> tasks;
    std::vector<wire::ToExecutor> received;
    /// What it offers when it joins.
    std::uint64_t task_memory = 0;
    std::vector<wire::ResourceT> resources;
  };

  Rig() { connect_planner(1); }
  void TearDown() override;

  void connect_planner(Epoch epoch);
  void order(wire::ToDispatcher message);
  void submit(const Set& set);

  /// It keeps the tasks that it had. Without a host, it has one of its own.
  void join(ExecutorId id, std::uint32_t slots = 1, const std::string& host = {});
  void lose(ExecutorId id);
  void report(ExecutorId id, wire::FromExecutor message);
  /// Ends the executor's oldest task, and returns the report of that.
  wire::TasksEndedT end(ExecutorId id, TaskStatus status = TaskStatus::succeeded,
                        Duration took = 1s, Duration fetch_wait = {});
  /// Has the executor give back the tasks that were recalled without a kill.
  void return_recalled(ExecutorId id);
  void wait(Duration duration);

  std::vector<Partition> partitions_on(ExecutorId id);
  std::vector<NodeId> nodes_on(ExecutorId id);
  bool is_killed(ExecutorId id);

  template <class Message, class Variant>
  static std::vector<Message> all(const std::vector<Variant>& messages) {
    std::vector<Message> found;
    for (const Variant& message : messages) {
      if (const auto* one = std::get_if<Message>(&message)) found.push_back(*one);
    }
    return found;
  }
  std::vector<SetEnd> ends() const;
  wire::TaskSetEndedT last_end() const { return all<wire::TaskSetEndedT>(to_planner).back(); }

  Dispatcher core{{}, 7};
  Time now;
  std::optional<Time> wake_at;
  SessionId planner = 0;
  std::vector<wire::FromDispatcher> to_planner;
  std::map<ExecutorId, Peer> peers;
  std::vector<DroppedSession> dropped;
  /// The payloads of the frames for all executors.
  std::vector<std::shared_ptr<const std::string>> shared_plans;

 private:
  void turn();

  SessionId sessions_ = 0;
  TaskSetId sets_ = 0;
  std::vector<AppId> apps_;
};

}  // namespace relight::dispatcher
