#include <unistd.h>

#include "fixture.hpp"

namespace relight::io {
namespace {

using Output = InFolder;

std::string write_part(const std::string& ticket, TaskId task, std::string_view line) {
  PartWriter part(ticket, task);
  part.write_line(line);
  return part.finish();
}

TEST_F(Output, OnlyWinnersArePublishedAndNothingBefore) {
  OutputJob job(path("new/out"), {}, ".txt");
  write_part(job.ticket(), 1, "loser");
  const Texts receipts{write_part(job.ticket(), 2, "zero"), write_part(job.ticket(), 3, "one")};
  PartWriter late(job.ticket(), 4);
  EXPECT_TRUE(list_inputs(path("new")).empty());

  job.publish(receipts);
  EXPECT_THAT([&] { late.finish(); }, fails_with<Error>("the job is over"));
  EXPECT_THAT([&] { write_part(job.ticket(), 5, "later"); }, fails_with<Error>("the job is over"));
  EXPECT_EQ(names_in("new"), Texts{"out"});
  EXPECT_EQ(names_in("new/out"), (Texts{"_SUCCESS", "part-00000.txt", "part-00001.txt"}));
  EXPECT_EQ(read_bytes(path("new/out/part-00000.txt")), "zero\n");
}

TEST_F(Output, OldOutputStaysUntilAJobThatOverwritesSucceeds) {
  make("out/old", "old");
  EXPECT_THAT([&] { OutputJob(path("out"), {}); }, fails_with<Error>("already exists"));
  write_part(OutputJob(path("out"), {.overwrite = true}).ticket(), 1, "failed");
  EXPECT_THROW(OutputJob(path("out"), {.overwrite = true}).publish(Texts{"missing"}), Error);
  EXPECT_EQ(names_in(""), Texts{"out"});
  EXPECT_EQ(names_in("out"), Texts{"old"});

  OutputJob job(path("out"), {.overwrite = true});
  job.publish(Texts{write_part(job.ticket(), 1, "new")});
  EXPECT_EQ(names_in(""), Texts{"out"});
  EXPECT_EQ(names_in("out"), (Texts{"_SUCCESS", "part-00000"}));
}

TEST_F(Output, ASecondWriterIsRefused) {
  OutputJob first(path("out"), {});
  EXPECT_THAT([&] { OutputJob(path("out"), {}); }, fails_with<Error>("another job is writing"));
  first.publish(Texts{write_part(first.ticket(), 1, "first")});
  EXPECT_EQ(read_bytes(path("out/part-00000")), "first\n");
}

TEST_F(Output, ADirectoryThatAppearsMeanwhileIsKept) {
  OutputJob job(path("out"), {});
  make("out/theirs", "x");
  EXPECT_THAT([&] { job.publish({}); }, fails_with<Error>("already exists"));
  EXPECT_EQ(names_in("out"), Texts{"theirs"});
}

TEST_F(Output, TheNextJobClearsWhatAKilledDriverLeft) {
  const auto die_halfway = [&] {
    const OutputJob job(path("out"), {});
    write_part(job.ticket(), 1, "left");
    _exit(3);
  };
  EXPECT_EXIT(die_halfway(), testing::ExitedWithCode(3), "");
  ASSERT_EQ(names_in("").size(), 1);
  OutputJob(path("out"), {}).publish({});
  EXPECT_EQ(names_in(""), Texts{"out"});
  EXPECT_EQ(names_in("out"), Texts{"_SUCCESS"});
}

}  // namespace
}  // namespace relight::io
