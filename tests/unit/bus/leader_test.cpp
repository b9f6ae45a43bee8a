#include <thread>

#include "fixture.hpp"
#include "relight/bus/client.hpp"

namespace relight::bus {

class Leaders : public BusTest {
 protected:
  Leaders() {
    for (Listener* replica : {&*first, &second}) replica->serve(Channel::driver, callee.handlers());
  }
  LeaderLink link_to(const std::string& addresses) {
    return {caller_network, addresses, Channel::driver, caller.handlers()};
  }
  LeaderLink link_to_both() { return link_to(first->address() + "," + second.address()); }
  void await_following(const LeaderLink& link, const Listener& replica) {
    await([&] { return link.address() == replica.address(); });
    EXPECT_EQ(caller.up.size(), caller.reasons.size() + 1);
  }

  std::optional<Listener> first{std::in_place, callee_network, "127.0.0.1:0"};
  Listener second{callee_network, "127.0.0.1:0"};
};

TEST_F(Leaders, TheHighestEpochIsFollowedAndReportedToTheRest) {
  Epoch reported = 0;
  first->on_higher_epoch([&](Epoch epoch) { reported = epoch; });
  first->announce(Role::leader, 1);
  second.announce(Role::standby, 0);
  const LeaderLink link = link_to_both();
  await_following(link, *first);
  second.announce(Role::leader, 2);
  await_following(link, second);
  await([&] { return reported == 2; });
}

TEST_F(Leaders, ALowerEpochIsRefusedUntilItsHolderMovesAbove) {
  first->announce(Role::leader, 5);
  second.announce(Role::standby, 0);
  const LeaderLink link = link_to_both();
  await_following(link, *first);
  first.reset();
  second.announce(Role::leader, 1);
  await(
      [&] { return link.session() == 0 && link.problem().find("replaced") != std::string::npos; });
  EXPECT_EQ(caller.up.size(), 1);
  second.announce(Role::leader, 6);
  await_following(link, second);
}

TEST_F(Leaders, ARisingEpochKeepsTheSession) {
  const LeaderLink link = link_to(first->address());
  await_following(link, *first);
  first->announce(Role::leader, 9);
  await([&] { return link.epoch() == 9; });
  EXPECT_THAT(caller.up, ElementsAre(link.session()));
}

TEST_F(Leaders, ARelayServesUntilTheLeaderItselfAnswers) {
  first->announce(Role::relay, 3);
  second.announce(Role::standby, 0);
  const LeaderLink link = link_to_both();
  await_following(link, *first);
  second.announce(Role::leader, 3);
  await_following(link, second);
}

TEST_F(Leaders, ARelayServesIfTheLeaderIsOutOfReach) {
  const std::string both = first->address() + "," + second.address();
  first.reset();
  second.announce(Role::relay, 3);
  await_following(link_to(both), second);
}

TEST_F(Leaders, AStandbyPointsToTheLeader) {
  first->announce(Role::standby, 0, second.address());
  await_following(link_to(first->address()), second);
}

TEST_F(Leaders, ALinkOutlastsARestart) {
  const std::string address = first->address();
  const LeaderLink link = link_to("localhost" + address.substr(address.find(':')));
  await_following(link, *first);
  first.reset();
  await([&] { return link.problem().find(address + ": cannot connect") != std::string::npos; });
  first.emplace(callee_network, address);
  first->serve(Channel::driver, callee.handlers());
  await_following(link, *first);
  EXPECT_FALSE(link.refused());
}

TEST_F(Leaders, AClientGetsItsAnswerOrTheCause) {
  first->serve(Channel::admin, {.frame = [this](SessionId id, const Frame& frame) {
                 callee_network.send(id, "re: " + std::string{frame.message});
               }});
  const std::string address = first->address();
  const std::jthread user{[&] {
    Client client{address, Channel::admin, options, 30s};
    EXPECT_EQ(client.request("one"), "re: one");
    EXPECT_EQ(client.request("two"), "re: two");
    Client stranger{address, Channel::admin, {.key = ClusterKey::generate()}, 1h};
    EXPECT_THAT([&] { stranger.request("three"); },
                ThrowsMessage<Error>(HasSubstr("another cluster key")));
    loop.stop();
  }};
  loop.run();
}

}  // namespace relight::bus
