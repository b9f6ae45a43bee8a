#include <nlohmann/json.hpp>

#include "harness.hpp"
#include "web/api.hpp"
#include "web/findings.hpp"

namespace relight::planner {

using nlohmann::json;

class Views : public PlannerTest {
 protected:
  json get(const std::string& path) { return json::parse(web::query(*planner, path, now)); }
  json job(int number) { return get("/api/jobs/0000-" + std::to_string(number)); }

  std::vector<std::string> stage_states(int number) {
    std::vector<std::string> states;
    const json shown = job(number);
    for (const json& stage : shown["stages"]) states.push_back(stage["state"]);
    return states;
  }

  json last_stage(NodeId id) { return get("/api/jobs/0000-0/stages/" + std::to_string(id)); }

  /// Executor 1 says that it has run the stage's partition 0 for a second, as task 7.
  void report_running(NodeId id) {
    hear(wire::TasksInProgressT{
        .executor = 1,
        .tasks = {{.stage = {the_app, id}, .task = 7, .metrics = {1, 1'000'000, 0, 0, 0, 0}}}});
  }

  /// The kinds of findings for a new stage whose tasks have had these milliseconds and KiB.
  std::vector<std::string> verdict(const std::vector<std::pair<unsigned, unsigned>>& tasks) {
    const NodeId id = submit(source(tasks.size()));
    wire::TasksEndedT report{.executor = 1, .stage = {the_app, id}};
    for (const auto& [millis, size] : tasks) {
      report.outcomes.push_back({.partition = static_cast<Partition>(report.outcomes.size()),
                                 .metrics = {1, millis * 1000UL, 0, size * KiB, 0, 0}});
    }
    hear(report);
    const json shown = get("/api/jobs/" + get("/api/jobs")["jobs"][0].value("id", ""));
    end(id, wire::JobState::cancelled);
    std::vector<std::string> kinds;
    for (const json& finding : shown["stages"][0]["findings"]) kinds.push_back(finding["kind"]);
    return kinds;
  }

  void run_job(NodeId dataset) {
    const NodeId id = submit(dataset);
    finish(id);
    end(id);
  }
};

TEST_F(Views, StagesWaitRunAreResubmittedAndAreSkippedLater) {
  const NodeId maps = shuffle(source(3), 2);
  const NodeId first = submit(maps);
  EXPECT_THAT(stage_states(0), ElementsAre("running", "waiting"));
  finish(maps);
  EXPECT_THAT(stage_states(0), ElementsAre("done", "running"));
  lose(2);
  EXPECT_THAT(stage_states(0), ElementsAre("running", "waiting"));
  const json stage = job(0)["stages"][0];
  EXPECT_EQ(stage["done"], 2);
  EXPECT_THAT(stage["attempts"][1].value("reason", ""), HasSubstr("was lost (killed)"));
  finish(maps);
  finish(first);
  end(first);
  run_job(maps);
  EXPECT_THAT(stage_states(0), ElementsAre("done", "done"));
  EXPECT_THAT(stage_states(1), ElementsAre("skipped", "done"));
}

TEST_F(Views, AFailedJobAndWhatTasksPrintedSurviveTheDriverAndAFailover) {
  const NodeId maps = shuffle(source(2), 1);
  submit(maps, {.description = "not UTF-8: \xff"});
  hear(wire::TaskOutputT{.app = the_app, .text = "hello\n"});
  end_set(maps, wire::SetEnd::aborted);
  tell(wire::CloseAppT{});
  wait(1s);
  take_over();
  EXPECT_EQ(job(0)["description"], "not UTF-8: \uFFFD");
  EXPECT_THAT(job(0).value("error", ""), HasSubstr("no such file"));
  EXPECT_THAT(stage_states(0), ElementsAre("failed", "stopped"));
  EXPECT_EQ(get("/api/logs/test")["output"][0]["text"], "hello\n");
}

TEST_F(Views, AJobThatEndedDuringAFailoverHasAnUnknownOutcome) {
  const NodeId input = source(1);
  const NodeId ended = submit(input);
  submit(input);
  wait(1s);
  take_over();
  end(ended);
  connect_dispatcher();
  connect_driver();
  EXPECT_EQ(job(0)["state"], "unknown");
  EXPECT_EQ(job(1)["state"], "running");
}

TEST_F(Views, AJobWhoseDriverIsGoneWasInterruptedWhenItsPlannerStopped) {
  submit(source(1));
  wait(1min);
  const double stopped_us = job(0)["now_us"];
  // The second planner stops too, before it has given up on the driver.
  for (const Duration life : {Duration{1s}, Duration{1min}}) {
    now += 1h;
    take_over();
    wait(life);
    EXPECT_EQ(job(0)["state"], "interrupted");
    EXPECT_NEAR(job(0).value("ended_us", 0.0), stopped_us, 1.5e6);
    EXPECT_THAT(stage_states(0), ElementsAre("stopped"));
  }
  connect_dispatcher();
  connect_driver();
  EXPECT_EQ(job(0)["state"], "running");
  EXPECT_TRUE(job(0)["ended_us"].is_null());
}

TEST_F(Views, ARunningTaskIsShownWithItsStackUntilItsJobIsCancelled) {
  const NodeId id = submit(source(1));
  wait(5s);
  report_running(id);
  for (int asked = 0; asked < 3; ++asked) EXPECT_EQ(get("/api/jobs/0/stacks")["pending"], true);
  flush();
  EXPECT_EQ(orders<wire::TakeStackT>().size(), 1);
  hear(wire::StackTakenT{.executor = 1, .task = 7, .frames = {{.place = "a.py:3"}}});
  report_running(id);
  const json stacks = get("/api/jobs/0/stacks");
  EXPECT_EQ(stacks["pending"], false);
  EXPECT_EQ(stacks["stacks"][0]["frames"][0]["place"], "a.py:3");

  wait(400ms);
  EXPECT_EQ(last_stage(id)["running"][0]["duration_us"], 1'400'000);
  end(id, wire::JobState::cancelled);
  const json stage = last_stage(id);
  EXPECT_EQ(stage.value("ended_us", 0) - stage.value("started_us", 0), 5'400'000);
  EXPECT_EQ(stage["killed"][0]["duration_us"], 1'400'000);
  EXPECT_EQ(stage["running_tasks"], 0);
  EXPECT_NEAR(stage.value("slot_wait_us", 0.0), 4e6, 0.5e6);
}

TEST_F(Views, TheTasksOfAStageThatAnotherJobNeedsAreNotShownAsKilled) {
  const NodeId maps = shuffle(source(1), 1);
  const NodeId first = submit(maps);
  submit(maps);
  report_running(maps);
  end(first, wire::JobState::cancelled);
  EXPECT_THAT(last_stage(maps)["killed"], IsEmpty());
  EXPECT_EQ(job(1)["stages"][0]["running_tasks"], 1);
}

TEST_F(Views, AHeavyPartitionIsToldFromAStraggler) {
  EXPECT_THAT(verdict({{10, 200}, {900, 600}}), ElementsAre("uneven"));
  EXPECT_THAT(verdict({{1, 0}, {1, 0}, {20, 900}}), ElementsAre("uneven"));
  EXPECT_THAT(verdict({{10, 9000}, {10, 9000}, {900, 9000}}), ElementsAre("straggler"));
  // A few even keys leave most partitions empty.
  EXPECT_THAT(verdict({{1, 0}, {1, 0}, {1, 0}, {900, 9000}, {900, 9000}}), IsEmpty());
  EXPECT_THAT(verdict({{9, 100}, {9, 100}, {900, 100}, {50, 900}}),
              ElementsAre("uneven", "straggler"));
  EXPECT_THAT(verdict({{1, 1}, {1, 1}, {90, 50}}), IsEmpty());
  EXPECT_THAT(verdict({{9000, 9000}}), IsEmpty());
}

TEST_F(Views, EmptyPartitionsThatEndFirstMakeNoRunningTaskStandOut) {
  const NodeId id = submit(source(4));
  hear(wire::TasksEndedT{.executor = 1,
                         .stage = {the_app, id},
                         .outcomes = {{.partition = 3, .metrics = {1, 300, 0, 0, 0, 0}}}});
  for (const std::uint64_t bytes : {std::uint64_t{0}, MiB}) {
    for (Partition running = bytes == 0 ? 2 : 1; running <= 3; ++running) {
      wire::TasksInProgressT report{.executor = 1};
      for (Partition p = 0; p < running; ++p) {
        report.tasks.push_back({.stage = {the_app, id},
                                .task = p + 1,
                                .partition = p,
                                .metrics = {1, 5'000'000, 0, bytes, 0, 0}});
      }
      hear(report);
      EXPECT_THAT(last_stage(id)["findings"], IsEmpty()) << running << " tasks of " << bytes;
    }
  }
}

TEST(Cause, IsTheTypeAndFirstLineOfTheLastException) {
  const std::string job = "job 0 failed: stage 3 (map at a.py:1) failed 4 times on partition 2: ";
  const std::string frames = "Traceback (most recent call last):\n  File \"a.py\"\n    f()\n";
  const std::pair<std::string, const char*> cases[] = {
      {job + "no such customer: 17\n    at main", "no such customer: 17"},
      {job + frames + "ValueError: one\ntwo", "ValueError: one"},
      {job + frames + "ValueError: \n\none\ntwo", "ValueError: one"},
      {job + frames + "OSError: it said\n" + frames + "KeyError: 1", "OSError: it said"},
      {job + frames +
           "KeyError: 1\n\nDuring handling of the above exception, another exception "
           "occurred:\n\n" +
           frames + "ValueError: one\ntwo",
       "ValueError: one"},
      {job + "  + Exception Group Traceback (most recent call last):\n  |   File \"a.py\"\n"
             "  | ExceptionGroup: both (2 sub-exceptions)\n  +-+---- 1 ----",
       "ExceptionGroup: both (2 sub-exceptions)"},
      {"job 3 was cancelled: its driver is gone", "its driver is gone"},
      {"", ""}};
  for (const auto& [error, cause] : cases) EXPECT_EQ(web::cause_of(error), cause);
}

TEST_F(Views, TheHistoryIsBoundedAndQuickJobsDoNotPushOutAFailure) {
  const NodeId input = source(1);
  end(submit(input), wire::JobState::failed);
  for (int i = 0; i < 500; ++i) {
    run_job(input);
    hear(wire::TaskOutputT{.app = the_app, .text = std::string(KiB, 'x')});
    wait(20ms);
  }
  wait(10s);
  EXPECT_EQ(get("/api/jobs")["jobs"].size(), 200);
  EXPECT_EQ(redis.at("planner:jobs").size(), 200);
  EXPECT_EQ(job(0)["state"], "failed");
  EXPECT_LT(redis.at("planner:apps").begin()->second.size(), 256 * KiB);
}

TEST_F(Views, AHugeStageHasASmallSummaryWithItsStraggler) {
  constexpr Partition tasks = 100'000;
  const NodeId id = submit(source(tasks));
  wire::TasksEndedT report{.executor = 1, .stage = {the_app, id}};
  for (Partition p = 0; p < tasks; ++p) {
    report.outcomes.push_back(
        {.partition = p, .metrics = {1, p == 77 ? 5'000'000 : p, 0, 0, 0, 0}});
  }
  hear(report);
  const json stage = get("/api/jobs/0/stages/" + std::to_string(id));
  EXPECT_LT(stage.dump().size(), 200 * KiB);
  EXPECT_EQ(stage["slowest"][0]["partition"], 77);
  EXPECT_EQ(stage["executors"][0]["tasks"], tasks);
  EXPECT_NEAR(stage["metrics"]["duration_us"].value("median", 0), 50'000, 7'000);
}

TEST_F(Views, StepReportsAreSummedWithinBoundsAndReachTheDriverAndRedis) {
  const NodeId id = submit(source(3));
  wire::TasksEndedT report{.executor = 1, .stage = {the_app, id}};
  report.outcomes.resize(3);
  for (wire::OutcomeT& outcome : report.outcomes) {
    for (std::uint32_t index = 0; index < 100; ++index) {
      outcome.step_reports.push_back({.node = id,
                                      .index = index,
                                      .function = std::string(4 * KiB, 'f'),
                                      .interpreted = 100,
                                      .compiled = 1000,
                                      .fell_back = 2,
                                      .fallback = "a.py:3"});
    }
  }
  report.outcomes[1].step_reports[0].refusal = "no room";
  report.outcomes[2].status = wire::TaskStatus::killed;
  hear(report);
  EXPECT_EQ(news<wire::StepReportsT>().at(0).reports.at(0).compiled, 2000);
  hear(wire::TasksEndedT{.executor = 1, .stage = {the_app, id}, .outcomes = {{}}});
  EXPECT_THAT(news<wire::StepReportsT>(), IsEmpty());

  tell(wire::CloseAppT{});
  wait(1s);
  take_over();
  const json functions = job(0)["stages"][0]["functions"];
  EXPECT_EQ(functions.size(), 64);
  EXPECT_LT(functions.dump().size(), 64 * KiB);
  EXPECT_EQ(functions[0]["summary"],
            "native in 2,000 of 2,200 calls; 4 fell back: a.py:3; otherwise interpreted: no room");
}

TEST_F(Views, CancellingTellsTheDriverAndStopsTheTasks) {
  const NodeId id = submit(source(1));
  web::cancel(*planner, "0", now);
  flush();
  EXPECT_EQ(news<wire::JobFailedT>().at(0).state, wire::JobState::cancelled);
  EXPECT_THAT(stopped(), ElementsAre(id));
  EXPECT_THROW(web::cancel(*planner, "0000-0", now), Error);
  EXPECT_THROW(web::cancel(*planner, "ffff-0", now), Error);
}

}  // namespace relight::planner
