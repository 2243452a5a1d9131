#include "wire/mux.hpp"

#include "base/id.hpp"
#include "base/testing.hpp"
#include "wire/frame.hpp"
#include "wire/scripted_channel.hpp"

namespace roost::wire {
namespace {

using testing::failure_of;

/// A host and a guest, joined by a socket.
struct Pair {
  std::deque<std::unique_ptr<ByteStream>> accepted;
  Condition arrived;
  Mux host{Side::host, [](auto /*refused*/) {}};
  Mux guest{Side::guest, [this](auto stream) {
              accepted.push_back(std::move(stream));
              arrived.notify();
            }};

  Task<> run(Task<> test) {
    auto [one, other] = make_socket_pair();
    FdStream near(std::move(one));
    FdStream far(std::move(other));
    co_await race(race(host.run(near, {}), guest.run(far, {})), std::move(test));
  }

  Task<ByteStream*> stream(std::size_t index) {
    while (accepted.size() <= index) co_await arrived.wait();
    co_return accepted[index].get();
  }
};

Task<> send(ByteStream& stream, std::string bytes, bool& sent) {
  co_await stream.write(bytes);
  stream.close_write();
  sent = true;
}

TEST(Mux, AStreamThatIsNotReadHoldsUpOnlyItsOwnWriter) {
  testing::run([]() -> Task<> {
    Pair pair;
    const auto bulk = random_bytes(3 << 20);
    const auto stalled = pair.host.open();
    const auto lively = pair.host.open();
    bool stalled_sent = false;
    bool lively_sent = false;
    const auto receive = [&]() -> Task<> {
      EXPECT_TRUE(co_await read_all(*co_await pair.stream(1), mebibytes(4)) == bulk);
      EXPECT_FALSE(stalled_sent);
      EXPECT_TRUE(co_await read_all(*co_await pair.stream(0), mebibytes(4)) == bulk);
    };
    co_await pair.run(both(both(send(*stalled, bulk, stalled_sent), send(*lively, bulk, lively_sent)), receive()));
    EXPECT_TRUE(stalled_sent);
  });
}

TEST(Mux, AStreamThatIsDroppedIsNotMistakenForOneThatEnded) {
  testing::run([]() -> Task<> {
    Pair pair;
    const auto test = [&]() -> Task<> {
      co_await pair.host.open()->write("part");
      EXPECT_EQ((co_await failure_of(read_all(*co_await pair.stream(0), mebibytes(1)))).kind(),
                ErrorKind::disconnected);
      EXPECT_EQ((co_await failure_of(read_all(*pair.guest.open(), mebibytes(1)))).kind(), ErrorKind::disconnected);
    };
    co_await pair.run(test());
  });
}

TEST(Mux, APeerThatIgnoresTheWindowEndsTheChannelAndItsStreams) {
  testing::run([]() -> Task<> {
    Mux host(Side::host, [](auto /*refused*/) {});
    const auto stream = host.open();
    const std::string payload(window_size, 'x');
    ScriptedChannel channel;
    for (int count = 0; count < 2; ++count)
      append_frame(channel.arrivals.emplace_back(), {.stream = 1, .payload = payload});
    EXPECT_EQ((co_await failure_of(host.run(channel, {}))).kind(), ErrorKind::protocol);
    EXPECT_EQ((co_await failure_of(stream->write("x"))).kind(), ErrorKind::disconnected);
  });
}

TEST(Mux, APeerThatPingsAndNeverReadsCannotGrowOurMemory) {
  testing::run([]() -> Task<> {
    std::string flood;
    while (flood.size() < (5 << 20)) append_frame(flood, {.type = FrameType::ping, .flags = flag::syn});
    Mux host(Side::host, [](auto /*refused*/) {});
    ScriptedChannel channel;
    EXPECT_TRUE(testing::mentions(co_await failure_of(host.run(channel, flood)), "does not read"));
  });
}

}  // namespace
}  // namespace roost::wire
