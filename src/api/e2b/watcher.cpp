#include "api/e2b/watcher.hpp"

namespace roost::api::e2b {
namespace {

/// The guest chooses how large each event is, so their number is no bound.
constexpr Bytes largest_backlog = mebibytes(16);

}  // namespace

Task<> Watcher::open(std::shared_ptr<machine::Guest> guest) {
  const auto turn = co_await turn_.lock();
  if (guest_.lock() == guest) co_return;
  stream_ = co_await guest->open(request_);
  guest_ = guest;
  while (auto event = co_await read()) events_.push_back(std::move(*event));
}

Task<wire::FileEvent> Watcher::next() {
  if (!events_.empty()) {
    auto event = std::move(events_.front());
    events_.erase(events_.begin());
    co_return event;
  }
  auto event = co_await read();
  if (!event) fail(ErrorKind::protocol, "the machine's watch answered what it was not asked");
  co_return std::move(*event);
}

Task<> Watcher::catch_up() {
  const auto turn = co_await turn_.lock();
  co_await stream_->write("?");
  while (auto event = co_await read()) events_.push_back(std::move(*event));
}

Task<std::optional<wire::FileEvent>> Watcher::read() {
  // After any failure, the next open() starts afresh.
  const auto guest = std::exchange(guest_, {});
  const auto record = co_await wire::read_record(*stream_, 64 << 10);
  if (!record) fail(ErrorKind::unavailable, "the watch has ended");
  if (record->kind == wire::RecordKind::failure) throw wire::decode_failure(record->payload);
  if (events_.empty()) size_ = {};
  size_ += Bytes{std::ssize(record->payload) + 300};
  if (size_ > largest_backlog) {
    events_.clear();
    fail(ErrorKind::busy, "the folder changed faster than the changes were read");
  }
  guest_ = guest;
  if (record->kind != wire::RecordKind::out) co_return std::nullopt;
  co_return wire::decode_payload<wire::FileEvent>(record->payload);
}

}  // namespace roost::api::e2b
