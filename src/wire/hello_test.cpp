#include "wire/hello.hpp"

#include "base/testing.hpp"
#include "wire/scripted_channel.hpp"

namespace roost::wire {
namespace {

// Spelled out, since this is a released format.
const std::string magic = "\xF5roost\x01\xFE";

std::string hello(char key, char nonce) {
  return magic + std::string(16, key) + std::string(16, nonce);
}

TEST(Hello, TheHostDiscardsWhatCameBeforeItsAnswer) {
  testing::run([]() -> Task<> {
    auto [one, other] = make_socket_pair();
    FdStream host(std::move(one));
    FdStream guest(std::move(other));
    co_await guest.write("half a frame" + magic + std::string(16, 'o'));
    Connections connections(guest);
    const auto answer = [&]() -> Task<> {
      co_await connections.accept();
      co_await connections.write("fresh");
      connections.close_write();
    };
    std::string received;
    const auto ask = [&]() -> Task<> {
      received = co_await greet(host, BootId::generate());
      received += co_await read_all(host, mebibytes(1));
    };
    co_await both(ask(), answer());
    EXPECT_EQ(received, "fresh");
  });
}

TEST(Hello, ANewOneEndsTheConnectionWhereverItIsSplit) {
  const auto second = hello('k', 'b') + "new";
  for (std::size_t split = 1; split < second.size(); ++split) {
    testing::run([&]() -> Task<> {
      ScriptedChannel channel;
      channel.arrivals = {"noise" + hello('k', 'a') + "old", second.substr(0, split), second.substr(split)};
      Connections connections(channel);
      co_await connections.accept();
      connections.pin_key();
      EXPECT_TRUE((co_await read_all(connections, mebibytes(1))).starts_with("old"));
      co_await connections.accept();
      EXPECT_EQ(co_await read_all(connections, mebibytes(1)), "new");
      EXPECT_EQ(channel.written, std::string(magic).append(16, 'a').append(magic).append(16, 'b'));
    });
  }
}

TEST(Hello, OneWithAnotherKeyIsOnlyData) {
  testing::run([]() -> Task<> {
    ScriptedChannel channel;
    channel.arrivals = {hello('k', 'a'), hello('x', 'b')};
    Connections connections(channel);
    co_await connections.accept();
    connections.pin_key();
    EXPECT_EQ(co_await read_all(connections, mebibytes(1)), hello('x', 'b'));
  });
}

}  // namespace
}  // namespace roost::wire
