#include "http/server.hpp"

#include "base/testing.hpp"

namespace roost::http {
namespace {

Task<Response> echo(Request& request) {
  co_return Response{.body = "<" + co_await request.read_body(Bytes{100}) + ">"};
}

/// All that the server answers to these bytes.
std::string answer_to(const std::string& bytes) {
  std::string answer;
  testing::run([&]() -> Task<> {
    auto [one, other] = make_socket_pair();
    FdStream client(std::move(one));
    FdStream server(std::move(other));
    const Handler handler = echo;
    const auto ask = [&]() -> Task<> {
      co_await client.write(bytes);
      client.close_write();
      answer = co_await read_all(client, mebibytes(1));
    };
    co_await both(ask(), serve_connection(server, handler));
  });
  return answer;
}

const std::string post = "POST / HTTP/1.1\r\nHost: x\r\n";

TEST(HttpServer, AnswersPipelinedAndChunkedRequestsInOrder) {
  const auto answer = answer_to(post + "Content-Length: 1\r\n\r\na" + post +
                                "Transfer-Encoding: chunked\r\n\r\n1\r\nb\r\n1\r\nc\r\n0\r\n\r\n");
  EXPECT_LT(answer.find("<a>"), answer.find("<bc>"));
  EXPECT_TRUE(answer.ends_with("<bc>"));
}

TEST(HttpServer, RefusesWhatIsMalformed) {
  for (const auto& request :
       {std::string("\x16\x03\x01 not http\r\n\r\n"), post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        post + "Transfer-Encoding: gzip\r\n\r\n", post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        std::string("GET /%zz HTTP/1.1\r\n\r\n")}) {
    EXPECT_TRUE(answer_to(request).starts_with("HTTP/1.1 400")) << request;
  }
}

TEST(HttpServer, RefusesWhatIsTooLargeWithoutWaitingForIt) {
  EXPECT_TRUE(answer_to(post + "Content-Length: 999999999\r\n\r\n").starts_with("HTTP/1.1 413"));
  EXPECT_TRUE(answer_to(post + "X: " + std::string(100'000, 'a')).starts_with("HTTP/1.1 431"));
  EXPECT_TRUE(
      answer_to(post + "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(100'000, 'a')).starts_with("HTTP/1.1 413"));
}

TEST(HttpHeaders, AValueCannotForgeAnother) {
  EXPECT_EQ(testing::error_of([] { Headers().add("A", "b\r\nC: d"); }).kind(), ErrorKind::invalid);
}

TEST(HttpUrl, AnyTextSurvivesAQuery) {
  const std::string text = "a b+c&d=e#f%/é?";
  EXPECT_EQ(parse_target(with_query("/", {{"q", text}})).query.at("q"), text);
  EXPECT_EQ(parse_target("/?q=a+b").query.at("q"), "a b");
}

}  // namespace
}  // namespace roost::http
