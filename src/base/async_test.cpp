#include "base/rounds.hpp"
#include "base/testing.hpp"

namespace roost::testing {
namespace {

Task<> set(bool& flag) {
  co_await sleep_for(1ms);
  flag = true;
}

Task<> throw_conflict() {
  co_await sleep_for(1ms);
  fail(ErrorKind::conflict, "boom");
}

TEST(Async, RaceWaitsForTheLoserToCleanUp) {
  run([]() -> Task<> {
    bool cleaned = false;
    co_await race(finally(forever(), set(cleaned)), sleep_for(1ms));
    EXPECT_TRUE(cleaned);
  });
}

TEST(Async, BothCancelsTheOtherWhenOneFails) {
  run([]() -> Task<> {
    EXPECT_EQ((co_await failure_of(both(forever(), throw_conflict()))).kind(), ErrorKind::conflict);
  });
}

TEST(Async, NewsDuringARoundBringsAnotherAtOnce) {
  run([]() -> Task<> {
    Rounds rounds;
    int count = 0;
    const auto round = [&]() -> Task<Time> {
      if (++count < 3) rounds.nudge();
      co_return now() + 24h;
    };
    const auto until_third = [&]() -> Task<> {
      while (count < 3) co_await sleep_for(1ms);
    };
    co_await race(rounds.run("rounds", round), until_third());
    EXPECT_EQ(count, 3);
  });
}

TEST(Async, ATimeoutNamesWhatTookTooLong) {
  run([]() -> Task<> {
    EXPECT_STREQ((co_await failure_of(within(1ms, "the wait", forever()))).what(), "the wait took more than 1ms");
  });
}

TEST(Async, AnUncancellableTaskEndsAndItsCallerDoesNotGoOn) {
  run([]() -> Task<> {
    bool finished = false;
    bool went_on = false;
    Condition begun;
    const auto shielded = [&]() -> Task<> {
      begun.notify();
      co_await set(finished);
    };
    const auto caller = [&]() -> Task<> {
      co_await uncancellable(shielded());
      co_await set(went_on);
    };
    co_await race(begun.wait(), caller());
    EXPECT_TRUE(finished);
    EXPECT_FALSE(went_on);
  });
}

TEST(Async, BlockingWorkIsNeverAbandoned) {
  run([]() -> Task<> {
    auto pipe = make_pipe();
    char got = 0;
    const auto release = [&]() -> Task<> { co_return write_all(pipe.write.get(), "x"); };
    co_await race(offload([&] { read_some(pipe.read.get(), {&got, 1}); }), release());
    EXPECT_EQ(got, 'x');
  });
}

TEST(Async, AMutexLetsOneTaskInAtATime) {
  run([]() -> Task<> {
    Mutex mutex;
    std::string order;
    const auto visit = [&](char name) -> Task<> {
      const auto guard = co_await mutex.lock();
      order += name;
      co_await sleep_for(1ms);
      order += name;
    };
    co_await both(visit('a'), visit('b'));
    EXPECT_EQ(order, "aabb");
  });
}

TEST(Async, AMutexServesThoseWhoWaitBeforeOneWhoComesBack) {
  run([]() -> Task<> {
    Mutex mutex;
    std::string order;
    const auto visit = [&](char name) -> Task<> {
      for (int round = 0; round < 3; ++round) {
        const auto guard = co_await mutex.lock();
        order += name;
        co_await sleep_for(1ms);
      }
    };
    co_await both(visit('a'), both(visit('b'), visit('c')));
    EXPECT_EQ(order, "abcabcabc");
  });
}

}  // namespace
}  // namespace roost::testing
