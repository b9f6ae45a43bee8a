#pragma once

#include "dispatcher/dispatcher.hpp"
#include "executor/executor.hpp"
#include "oracle.hpp"
#include "planner/planner.hpp"
#include "story.hpp"
#include "world.hpp"

namespace relight::simulation {

class DispatcherProcess;
class DriverProcess;
class ExecutorProcess;
class PlannerProcess;

/// Which faults a run has. In all but a storm, nothing is lost and no finished task may run again.
enum class Weather : std::uint8_t { calm, failovers, drains, storm };

/// All that the seed decides before a run starts.
struct Scenario {
  explicit Scenario(Random& random);

  Weather weather;
  /// Retries have their default caps, so that many faults may rightly fail a job.
  bool default_caps;
  /// The disk holds few cached partitions.
  bool tight_disk;
  bool unstable_data;
  std::uint32_t executors;
  std::uint32_t drivers;
  std::uint32_t max_partitions;
  std::uint32_t faults;
  /// On average, this many events pass between two faults.
  std::uint32_t fault_distance;
  Duration task_time;
  Duration redis_lag;
  /// Some datasets are barriers; and some jobs and datasets ask for cores, memory and GPUs.
  bool barriers;
  bool needs;
  planner::Settings planner;
  dispatcher::Settings dispatcher;
  executor::Settings executor;
};

/// A process that leads its service, or did.
class Leader : public Process {
 public:
  Leader(World& world, std::string name, Epoch epoch)
      : Process(world, std::move(name)), epoch(epoch) {}

  const Epoch epoch;
};

/// The replicas of one service. The last holds the lease.
template <class Replica>
struct Service {
  std::vector<Replica*> replicas;
  bool electing = false;

  Replica& leader() const { return *replicas.back(); }
};

struct Redis {
  bool up = true;
  std::map<std::pair<std::string, std::string>, std::string> fields;
};

struct Cluster {
  Cluster(std::uint64_t seed, bool tells_story)
      : world(seed, tells_story), scenario(world.random), oracle(world) {}

  void start_planner();
  void start_dispatcher();
  void start_executor();
  std::vector<ExecutorProcess*> live_executors() const;
  /// An executor's id is its place in `executors` plus one, and so is its address.
  ExecutorProcess& executor_at(const std::string& address) const {
    return *executors.at(std::stoul(address) - 1);
  }

  World world;
  Scenario scenario;
  Oracle oracle;
  Redis redis;
  Service<PlannerProcess> planners;
  Service<DispatcherProcess> dispatchers;
  std::vector<ExecutorProcess*> executors;
  std::vector<DriverProcess*> drivers;
  std::uint32_t faults_injected = 0;
  std::uint32_t barriers_passed = 0;
  std::uint32_t jobs_succeeded = 0;
  /// Jobs that ran into a cap on retries, and were allowed to.
  std::uint32_t jobs_out_of_retries = 0;
  /// Jobs that failed for want of a local checkpoint, and were allowed to.
  std::uint32_t local_checkpoints_lost = 0;
  std::uint32_t partitions_from_pieces = 0;
};

/// Sends one frame. `deliver` gets each of its messages in the other process.
template <class Message, class Deliver>
void send_frame(World& world, Connection& connection, const Process& from, const Process& to,
                std::vector<Message> frame, Deliver deliver) {
  if (frame.empty()) return;
  connection.send(from, [&world, &from, &to, deliver, frame = std::move(frame)] {
    for (const Message& message : frame) {
      if (world.tells_story) world.tell("{} > {}: {}", from.name, to.name, in_words(message));
      deliver(message);
    }
  });
}

/// A process's link to whichever replica leads. Like the real one, it refuses an epoch below one
/// that it has seen, and may until then follow a leader that has been deposed.
template <class Replica>
class Uplink {
 public:
  struct Handlers {
    /// Runs in the dialler once `peer` and `connection` are set; and the others in the replica.
    Action up;
    Action down;
    std::function<void(Replica&, std::uint64_t session, Connection&)> accepted;
    std::function<void(Replica&, std::uint64_t session)> ended;
  };

  Uplink(World& world, Process& owner, const Service<Replica>& service, Handlers handlers)
      : world_(world), owner_(owner), service_(service), handlers_(std::move(handlers)) {
    dial(1ms);
  }

  Replica* peer = nullptr;
  Connection* connection = nullptr;
  std::uint64_t session = 0;

 private:
  void dial(Duration backoff) {
    owner_.after(world_.random.up_to(backoff), [this, backoff] {
      std::vector<Replica*> leaders;
      for (Replica* replica : service_.replicas) {
        if (replica->responsive() && replica->epoch >= epoch_ &&
            world_.open_at(owner_, *replica) == world_.now) {
          leaders.push_back(replica);
        }
      }
      if (leaders.empty()) return dial(std::min<Duration>(backoff * 4, 500ms));
      follow(*world_.random.one_of(leaders));
    });
  }

  void follow(Replica& replica) {
    peer = &replica;
    epoch_ = replica.epoch;
    const std::uint64_t id = session = world_.steps;
    const auto down = [this] {
      world_.tell("{} loses its session with {}", owner_.name, peer->name);
      handlers_.down();
      connection = nullptr;
      dial(1ms);
    };
    const auto ended = [this, &replica, id] {
      world_.tell("{} loses its session with {}", replica.name, owner_.name);
      handlers_.ended(replica, id);
    };
    connection = &world_.connect({&owner_, down}, {&replica, ended});
    connection->send(owner_, [this, &replica, id, &opened = *connection] {
      handlers_.accepted(replica, id, opened);
    });
    handlers_.up();
  }

  World& world_;
  Process& owner_;
  const Service<Replica>& service_;
  Handlers handlers_;
  Epoch epoch_ = 0;
};

/// One end of a session that a leader has accepted.
template <class Peer>
struct Caller {
  Peer* peer = nullptr;
  Connection* connection = nullptr;
};

/// A request that every executor can meet.
wire::NeedsT any_needs(Random& random);

/// Injects one random fault that the weather allows. Every fault heals by itself.
void inject_fault(Cluster& cluster);

}  // namespace relight::simulation
