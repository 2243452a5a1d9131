#include "gateway/git_push.hpp"

#include "base/testing.hpp"
#include "wire/scripted_channel.hpp"

namespace roost::gateway {
namespace {

const std::string ids = std::string(40, '0') + " " + std::string(40, 'a');

std::string packet(const std::string& line) {
  return fmt::format("{:04x}{}", line.size() + 4, line);
}

Task<Push> read(std::string body) {
  wire::ScriptedChannel source;
  source.arrivals = {std::move(body)};
  co_return co_await read_push(source);
}

TEST(GitPush, EveryUpdateIsSeenAndThePackIsLeft) {
  testing::run([]() -> Task<> {
    const auto commands = packet("shallow " + std::string(40, 'b') + "\n") +
                          packet(ids + " refs/heads/mine" + '\0' + " report-status side-band-64k") +
                          packet(ids + " refs/heads/main\n") + "0000";
    const auto push = co_await read(commands + "PACK");
    EXPECT_EQ(push.bytes, commands);
    EXPECT_TRUE(push.has_side_band);
    EXPECT_EQ(push.updates.size(), 2U);
    EXPECT_EQ(push.updates.at(1).ref, "refs/heads/main");
  });
}

TEST(GitPush, WhatAServerMightReadOtherwiseIsRefused) {
  testing::run([]() -> Task<> {
    for (const auto& start :
         {packet("push-cert"), packet(fmt::format("{0} refs/heads/mine\n{0} refs/heads/main", ids)),
          packet(ids + "  refs/heads/mine"), std::string("0001"), std::string("00x0"), std::string("-001")}) {
      EXPECT_EQ((co_await testing::failure_of(read(start + "0000"))).kind(), ErrorKind::invalid) << start;
    }
  });
}

}  // namespace
}  // namespace roost::gateway
