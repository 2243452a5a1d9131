#pragma once

#include "machine/hooks.hpp"

namespace roost::gateway {

/// Counts what is read through it. Traffic keeps a machine awake; a connection that is only open does not.
class Counted final : public ByteSource {
 public:
  Counted(ByteSource& source, Bytes& count, const machine::Origin& origin)
      : source_(source), count_(count), origin_(origin) {}

  Task<std::size_t> read(std::span<char> into) override {
    const auto size = co_await source_.read(into);
    count_.count += static_cast<std::int64_t>(size);
    origin_.note_activity();
    co_return size;
  }

 private:
  ByteSource& source_;
  Bytes& count_;
  const machine::Origin& origin_;
};

}  // namespace roost::gateway
