#include "base/testing.hpp"
#include "http/authority.hpp"

namespace roost::http {
namespace {

struct TlsTest : ::testing::Test {
  Authority authority{Authority::generate()};

  /// What a client that expects `expected` hears from a server that is `actual`.
  Task<std::string> greeting(const TlsClient& client, std::string expected, std::string actual) {
    auto [near, far] = make_socket_pair();
    std::string heard;
    const auto serve = [&]() -> Task<> {
      try {
        const auto stream = co_await authority.accept(std::make_unique<FdStream>(std::move(far)), actual);
        co_await stream->write("hello");
        co_await stream->send_goodbye();
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::disconnected);
      }
    };
    const auto listen = [&]() -> Task<> {
      const auto stream = co_await client.connect(std::make_unique<FdStream>(std::move(near)), expected);
      heard = co_await read_all(*stream, mebibytes(1));
    };
    co_await both(listen(), serve());
    co_return heard;
  }
};

TEST_F(TlsTest, ACertificateCountsOnlyForItsHostAndFromATrustedAuthority) {
  testing::run([&]() -> Task<> {
    const TlsClient trusting(authority.certificate());
    EXPECT_EQ(co_await greeting(trusting, "a.example", "a.example"), "hello");
    EXPECT_EQ(co_await greeting(trusting, "192.0.2.1", "192.0.2.1"), "hello");
    const auto other_host = co_await testing::failure_of(greeting(trusting, "a.example", "b.example"));
    EXPECT_TRUE(testing::mentions(other_host, "not trusted"));
    const TlsClient stranger;
    EXPECT_TRUE(
        testing::mentions(co_await testing::failure_of(greeting(stranger, "a.example", "a.example")), "not trusted"));
  });
}

TEST_F(TlsTest, TheNameInAHelloIsKnownOnlyOnceAllOfItHasArrived) {
  testing::run([&]() -> Task<> {
    auto [near, far] = make_socket_pair();
    const TlsClient client;
    Lookahead server(std::make_unique<FdStream>(std::move(far)));
    const auto connect = [&]() -> Task<> {
      co_await client.connect(std::make_unique<FdStream>(std::move(near)), "a.example");
    };
    const auto listen = [&]() -> Task<> {
      while (!parse_client_hello(server.seen())) co_await server.look_further();
    };
    co_await race(connect(), listen());
    EXPECT_EQ(parse_client_hello(server.seen())->server_name, "a.example");
    for (std::size_t size = 0; size < server.seen().size(); ++size) {
      EXPECT_FALSE(parse_client_hello(server.seen().substr(0, size)));
    }
    const auto garbage = testing::error_of([] { parse_client_hello("\x16\x03\x01\x01\x01" + std::string(257, 'x')); });
    EXPECT_TRUE(testing::mentions(garbage, "malformed"));
  });
}

}  // namespace
}  // namespace roost::http
