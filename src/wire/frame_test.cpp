#include "wire/frame.hpp"

#include "base/testing.hpp"

namespace roost::wire {
namespace {

using namespace std::string_literals;

TEST(Frame, HasTheLayoutOfTheSpecification) {
  std::string bytes;
  append_frame(bytes, {.flags = flag::syn, .stream = 0x01020304, .payload = "hi"});
  EXPECT_EQ(bytes, "\0\0\0\1\1\2\3\4\0\0\0\2hi"s);
}

TEST(Frame, IsParsedHoweverItsBytesArrive) {
  const std::vector<Frame> sent{{.stream = 1, .payload = "abc"},
                                {.type = FrameType::window_update, .flags = flag::fin, .stream = 3, .value = 99},
                                {.type = FrameType::ping, .value = 7}};
  std::string bytes;
  for (const auto& frame : sent) append_frame(bytes, frame);
  for (std::size_t step = 1; step <= bytes.size(); ++step) {
    FrameParser parser;
    std::size_t count = 0;
    for (std::size_t at = 0; at < bytes.size(); at += step) {
      parser.feed(std::string_view(bytes).substr(at, step));
      while (const auto frame = parser.next()) EXPECT_EQ(*frame, sent.at(count++));
    }
    EXPECT_EQ(count, sent.size());
  }
}

TEST(Frame, ABadHeaderIsRefusedBeforeItsPayloadArrives) {
  for (const auto& header : {"\1\0\0\0\0\0\0\1\0\0\0\0"s, "\0\4\0\0\0\0\0\1\0\0\0\0"s, "\0\0\0\0\0\0\0\0\0\0\0\0"s,
                             "\0\0\0\0\0\0\0\1\xFF\xFF\xFF\xFF"s}) {
    FrameParser parser;
    parser.feed(header);
    EXPECT_EQ(testing::error_of([&] { parser.next(); }).kind(), ErrorKind::protocol);
  }
}

}  // namespace
}  // namespace roost::wire
