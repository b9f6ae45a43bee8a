#include "fixture.hpp"
#include "relight/bus/puller.hpp"

namespace relight::bus {

/// The test plays the holder: it sees the requests, and hands the puller its answers.
class Pulls : public BusTest {
 protected:
  Pulls() { listener.serve(Channel::bulk, callee.handlers()); }

  void start(AppId app, std::uint64_t size) {
    puller.start({ask_for_blob(app, {}), size,
                  [this](const Payload& data) { events += {data.bytes[0], ' '}; },
                  [this, app](wire::ChunkStatus status, const std::string& error) {
                    events += std::to_string(app) + "=" + EnumNameChunkStatus(status) + error + " ";
                  }});
  }

  /// Waits for exactly this many requests in all.
  void await_requests(std::size_t count) {
    await([&] {
      for (const std::string& frame : std::exchange(callee.messages, {})) {
        for (const auto& message : wire::decode<wire::Bulk>(frame)) {
          requests.push_back(std::get<wire::ReadBlobT>(message));
        }
      }
      return requests.size() == count;
    });
  }
  /// With bytes that are all the letter of the chunk's place.
  void answer(std::size_t index, wire::ChunkStatus status = wire::ChunkStatus::ok) {
    const wire::ReadBlobT& request = requests.at(index);
    const auto letter = static_cast<char>('a' + request.offset / limits::chunk_bytes);
    puller.receive({.request = request.request, .status = status},
                   Payload::of(std::string(request.length, letter)));
  }

  Listener listener{callee_network, "127.0.0.1:0"};
  Puller puller{caller_network, caller_network.dial(listener.address(), Channel::bulk, {})};
  std::vector<wire::ReadBlobT> requests;
  std::string events;
};

TEST_F(Pulls, TakeTurnsInABoundedWindowAndDeliverInOrder) {
  start(1, 5 * limits::chunk_bytes + 10);
  start(2, 10);
  await_requests(limits::chunks_in_flight);
  for (const std::size_t index : {3, 1, 2, 0}) answer(index);
  await_requests(7);
  for (const std::size_t index : {6, 5, 4}) answer(index);
  EXPECT_EQ(events, "a b c d e a 2=ok f 1=ok ");
  EXPECT_EQ(requests[6].length, 10);
  EXPECT_TRUE(puller.idle());
}

TEST_F(Pulls, EndOnceHoweverTheyEnd) {
  start(1, 2 * limits::chunk_bytes);
  start(2, 10);
  start(3, 100 * limits::chunk_bytes);
  await_requests(4);
  answer(0, wire::ChunkStatus::missing);
  answer(1);
  answer(2);
  EXPECT_THROW(answer(2), wire::Malformed);
  puller.fail_all("!");
  EXPECT_EQ(events, "1=missing a 2=ok 3=unavailable! ");
  EXPECT_TRUE(puller.idle());
}

}  // namespace relight::bus
