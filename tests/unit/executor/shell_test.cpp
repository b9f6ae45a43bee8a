#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "executor/shell/resources.hpp"
#include "relight/core/ids.hpp"
#include "relight/worker/mailbox.hpp"

namespace relight::executor {
namespace {

using worker::Mailbox;

class Mailboxes : public testing::Test {
 protected:
  Fd memory = Mailbox::make_memory();
  Mailbox executor{memory.get()};
  Mailbox worker{memory.get()};
};

TEST_F(Mailboxes, ATaskIsEitherStartedOrWithdrawn) {
  const auto ticket = executor.begin_batch(2);
  EXPECT_TRUE(worker.start(0, ticket));
  EXPECT_FALSE(executor.withdraw(0));
  EXPECT_TRUE(executor.withdraw(1));
  executor.begin_batch(2);
  EXPECT_FALSE(worker.start(1, ticket + 1));
}

TEST_F(Mailboxes, LettersArriveOnceAndRingOnlyWhenAsked) {
  executor.begin_batch(3);
  EXPECT_EQ(worker.post("one"), Mailbox::Posted::quietly);
  executor.ask_for_ring();
  EXPECT_EQ(worker.post("two"), Mailbox::Posted::ring);
  EXPECT_EQ(worker.post(std::string(MiB, 'x')), Mailbox::Posted::no_room);
  EXPECT_THAT(executor.collect(), testing::ElementsAre("one", "two"));
  EXPECT_THAT(executor.collect(), testing::IsEmpty());
}

class Cgroups : public testing::Test {
 protected:
  ~Cgroups() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path{root + path}.parent_path());
    replace_file(root + path, text);
  }

  Resources found(Resources given = {}) const {
    given.complete(root, root);
    return given;
  }

  std::string root = testing::TempDir() + "cgroups-" + to_hex(random_id());
};

TEST_F(Cgroups, Version2TakesTheTightestLimitOnTheWayUp) {
  write("/proc/self/cgroup", "0::/pod/container\n");
  write("/sys/fs/cgroup/pod/container/memory.max", "max\n");
  write("/sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/pod/memory.max", "536870912\n");
  write("/sys/fs/cgroup/cpu.max", "50000 100000\n");
  EXPECT_EQ(found().memory, 512 * MiB);
  EXPECT_EQ(found().slots, 1U);
}

TEST_F(Cgroups, Version1IsReadAtTheTopWhereAContainerSeesIt) {
  write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/pods/a\n3:memory:/pods/a\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "805306368\n");
  EXPECT_EQ(found().memory, 768 * MiB);
  EXPECT_EQ(found().slots, 1U);
}

TEST_F(Cgroups, AllocationsAreLimitedWhereTheKernelWouldKillTheWholeGroup) {
  write("/proc/self/cgroup", "0::/\n");
  write("/sys/fs/cgroup/memory.oom.group", "0\n");
  EXPECT_EQ(found({.slots = 2, .memory = 1 * GiB}).allocation_limit(), 0U);
  write("/sys/fs/cgroup/memory.oom.group", "1\n");
  EXPECT_EQ(found({.slots = 2, .memory = 1 * GiB}).allocation_limit(), 448 * MiB);
  EXPECT_EQ(found({.slots = 2, .memory = 1 * GiB}).allocation_limit(2), 896 * MiB);
  EXPECT_EQ(found({.hard_memory_limit = "off"}).allocation_limit(), 0U);
}

TEST_F(Cgroups, AllWorkersAtTheirLimitFitInTheMemory) {
  write("/proc/self/cgroup", "");
  for (const std::uint32_t slots : {1, 4, 16}) {
    const Resources resources = found({.slots = slots, .memory = 4 * GiB});
    EXPECT_LT(slots * resources.worker_limit(), 4 * GiB - 400 * MiB);
    EXPECT_GT(slots * resources.worker_limit(), 3 * GiB);
  }
}

}  // namespace
}  // namespace relight::executor
