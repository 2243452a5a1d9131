#include "output_log.hpp"

#include <gtest/gtest.h>

namespace roost::guest {
namespace {

using wire::Overflow;
using wire::RecordKind;

const std::string piece(OutputLog::largest_piece, 'x');

TEST(OutputLog, ReplaysBothStreamsFromAnyOffset) {
  OutputLog log(Overflow::block, 1 << 20);
  log.append(RecordKind::out, "ab");
  log.append(RecordKind::out, "c");
  log.append(RecordKind::err, "de");
  EXPECT_EQ(log.read(1).bytes, "bc");
  EXPECT_EQ(log.read(3).stream, RecordKind::err);
  EXPECT_EQ(log.read(4).bytes, "e");
}

TEST(OutputLog, WhenFullItBlocksUntilTheHostAcknowledges) {
  OutputLog log(Overflow::block, 4 * piece.size());
  while (log.make_room()) log.append(RecordKind::out, piece);
  EXPECT_EQ(log.read(0).offset, 0);
  log.acknowledge(std::ssize(piece) - 1);
  EXPECT_FALSE(log.make_room());
  log.acknowledge(2 * std::ssize(piece));
  EXPECT_TRUE(log.make_room());
}

TEST(OutputLog, OtherwiseItDropsTheOldestAndShowsTheGap) {
  OutputLog log(Overflow::drop, 4096);
  for (int count = 0; count < 10'000; ++count) {
    ASSERT_TRUE(log.make_room());
    log.append(count % 2 == 0 ? RecordKind::out : RecordKind::err, "x");
  }
  EXPECT_LT(log.memory(), 4200U);
  EXPECT_GT(log.read(0).offset, 9000);
}

}  // namespace
}  // namespace roost::guest
