#include "base/stream.hpp"

#include "base/testing.hpp"

namespace roost::testing {
namespace {

TEST(Stream, AWaitIsNotEndedByTheNewsOfADescriptorThatWasClosed) {
  run([]() -> Task<> {
    auto first = make_pipe();
    auto second = make_pipe();
    auto silent = make_pipe();
    FdStream waker(std::move(first.read));
    auto closing = std::make_unique<FdStream>(std::move(second.read));
    // The loop learns of both at once, and tells of the second only after it has been closed.
    write_all(first.write.get(), "x");
    write_all(second.write.get(), "x");
    co_await waker.until_readable();
    closing.reset();

    FdStream stream(std::move(silent.read));
    bool was_written = false;
    const auto write_later = [&]() -> Task<> {
      co_await sleep_for(1ms);
      was_written = true;
      write_all(silent.write.get(), "x");
      co_await forever();
    };
    Scope writer;
    writer.spawn(write_later());
    co_await stream.until_readable();
    EXPECT_TRUE(was_written);
    co_await writer.close();
  });
}

}  // namespace
}  // namespace roost::testing
