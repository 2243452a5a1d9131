#include "fleet/remote_host.hpp"

#include <sys/socket.h>

#include "base/log.hpp"
#include "http/shared_key.hpp"

namespace roost::fleet {

using machine::Part;
using machine::Standing;

/// One that can be cut from outside.
class RemoteHost::Socket final : public ByteStream {
 public:
  Socket(Fd socket, std::shared_ptr<std::set<int>> all) : stream_(std::move(socket)), all_(std::move(all)) {
    all_->insert(stream_.fd());
  }
  ~Socket() override { all_->erase(stream_.fd()); }

  Task<std::size_t> read(std::span<char> into) override {
    try {
      co_return co_await stream_.read(into);
    } catch (const Error& error) {
      fail(ErrorKind::disconnected, "{}", error.what());
    }
  }

  Task<> write(std::string_view bytes) override {
    try {
      co_await stream_.write(bytes);
    } catch (const Error& error) {
      fail(ErrorKind::disconnected, "{}", error.what());
    }
  }

  void close_write() override { stream_.close_write(); }

 private:
  FdStream stream_;
  std::shared_ptr<std::set<int>> all_;
};

Standing RemoteHost::standing() const {
  if (!lease_ || (ended_at_ && Clock::now() - *ended_at_ >= terms_.grace)) return Standing::lost;
  if (ended_at_ || !answers_) return Standing::silent;
  if (lease_->is_draining || report_.is_leaving) return Standing::draining;
  return is_listed_ ? Standing::ready : Standing::unlisted;
}

void RemoteHost::note_lease(std::optional<Lease> lease) {
  const bool has_ended = lease_ && lease_->is_live && (!lease || !lease->is_live || lease->epoch != lease_->epoch);
  if (has_ended) {
    log::info("the term of worker {} has ended", name());
    for (const int socket : *sockets_) ::shutdown(socket, SHUT_RDWR);
    answers_ = false;
  }
  if (!ended_at_ && (has_ended || (lease && !lease->is_live))) ended_at_ = Clock::now();
  lease_ = std::move(lease);
}

bool RemoteHost::is_out_of_reach() const {
  return lease_ && lease_->is_live && !ended_at_ && !answers_ && heard_at_ &&
         Clock::now() - *heard_at_ >= report_.lease_time;
}

std::optional<Bytes> RemoteHost::size_of(const std::string& folder, Part part) const {
  const auto found = folders_.find(folder);
  return found != folders_.end() ? found->second.size_of(part) : std::nullopt;
}

// Requests

Task<RemoteHost::Stream> RemoteHost::open(const Envelope& envelope, bool& may_have_acted) {
  if (!lease_ || !lease_->is_live) fail(ErrorKind::disconnected, "its lease has run out");
  const auto lease = *lease_;
  const auto shake_hands = [&]() -> Task<Stream> {
    auto socket = std::make_unique<Socket>(co_await dial(lease.address), sockets_);
    co_return co_await http::connect_with_key(std::move(socket), terms_.key);
  };
  auto worker = co_await within(connect_patience, "connecting to " + lease.address, shake_hands());
  const Request request{terms_.leader, lease.epoch, envelope.subject, envelope.body};
  const auto bytes = wire::encode_record(wire::RecordKind::request,
                                         encode(wire::Request{.type = envelope.type, .body = to_json(request)}));
  may_have_acted = true;
  co_await worker->write(bytes);
  if (const auto refusal = co_await wire::read_reply<std::optional<std::string>>(*worker)) {
    may_have_acted = false;
    fail(ErrorKind::disconnected, "{}", printable(*refusal));
  }
  co_return worker;
}

Task<Json> RemoteHost::read_result(ByteSource& worker, std::string subject) {
  auto result = co_await wire::read_reply<Result>(worker);
  if (result.holdings && result.holdings->parts.empty()) folders_.erase(subject);
  if (result.holdings && !result.holdings->parts.empty()) folders_[subject] = std::move(*result.holdings);
  co_return std::move(result.value);
}

/// For as long as the worker may still have its machines, nothing else can be done about them. So this waits.
Task<> RemoteHost::persist(Envelope envelope, Exchange exchange) {
  for (;; co_await sleep_for(200ms)) {
    if (is_lost()) fail(ErrorKind::gone, "the worker {} was lost", name());
    if (ended_at_) continue;
    bool may_have_acted = false;
    try {
      auto worker = co_await open(envelope, may_have_acted);
      co_return co_await exchange(worker);
    } catch (const Error& error) {
      if (!may_have_acted && error.kind() != ErrorKind::too_large) continue;
      if (error.kind() != ErrorKind::disconnected) throw;
      if (!envelope.repeats) fail(ErrorKind::unavailable, "the connection to the worker {} broke", name());
    }
  }
}

Task<Json> RemoteHost::send(Envelope envelope) {
  Json value;
  const auto exchange = [&](Stream& worker) -> Task<> { value = co_await read_result(*worker, envelope.subject); };
  co_await persist(envelope, exchange);
  co_return value;
}

Task<Json> RemoteHost::send_once(Envelope envelope) {
  bool may_have_acted = false;
  const auto worker = co_await open(envelope, may_have_acted);
  co_return co_await read_result(*worker, envelope.subject);
}

Task<std::unique_ptr<ByteStream>> RemoteHost::connect(machine::Record machine) {
  Stream channel;
  const auto exchange = [&](Stream& worker) -> Task<> {
    co_await read_result(*worker, machine.id.str());
    channel = std::move(worker);
  };
  co_await persist(envelope_of(Connect{machine}, machine.id.str()), exchange);
  co_return channel;
}

Task<> RemoteHost::provide(std::vector<image::Digest> blobs) {
  for (const auto& blob : blobs) co_await terms_.library.share(blob);
  for (const auto& blob : from_json<ClaimBlobs::Reply>(co_await send(envelope_of(ClaimBlobs{blobs})))) {
    if (std::ranges::count(blobs, blob) > 0) co_await send(envelope_of(terms_.library.order_for(blob)));
  }
}

Task<bool> RemoteHost::fetch(std::string folder, Part part, fs::path file, Original /*original*/) {
  bool has_it = false;
  const auto exchange = [&](Stream& worker) -> Task<> {
    has_it = from_json<bool>(co_await read_result(*worker, folder));
    if (has_it) co_await receive_file(*worker, file);
  };
  co_await persist(envelope_of(FetchPart{part}, folder), exchange);
  co_return has_it;
}

Task<> RemoteHost::deliver(std::string folder, Part part, fs::path file) {
  const auto exchange = [&](Stream& worker) -> Task<> {
    const auto hear = [&]() -> Task<> { co_await read_result(*worker, folder); };
    co_await both(hear(), send_file(file, *worker));
  };
  co_await persist(envelope_of(DeliverPart{{part}}, folder), exchange);
}

// Keeping track

/// What an order has told meanwhile is as new, so nothing is forgotten here that is known.
Task<> RemoteHost::survey() {
  for (Survey next;;) {
    auto page = from_json<Folders>(co_await within(1min, "its survey", send_once(envelope_of(next))));
    if (page.empty()) co_return;
    next.after = page.rbegin()->first;
    for (auto& [folder, holdings] : page) folders_[folder] = std::move(holdings);
  }
}

Task<bool> RemoteHost::check_on(bool is_emptied, bool surveys) {
  const auto epoch = lease_.value().epoch;
  if (!heard_at_) heard_at_ = Clock::now();
  try {
    auto report = from_json<Report>(co_await within(10s, "its answer", send_once(envelope_of(AskReport{is_emptied}))));
    if (report.run != report_.run) folders_.clear();
    surveys = surveys || !answers_ || report.run != report_.run;
    for (auto& [folder, holdings] : std::exchange(report.alive, {})) {
      if (folders_.contains(folder)) folders_[folder] = std::move(holdings);
    }
    if (surveys) co_await survey();
    if (!lease_ || !lease_->is_live || lease_->epoch != epoch) co_return false;
    report_ = std::move(report);
    heard_at_ = Clock::now();
    ended_at_.reset();
    if (!std::exchange(answers_, true)) log::info("worker {} answers", name());
    co_return surveys;
  } catch (const Error& error) {
    if (std::exchange(answers_, false)) log::warn("worker {} does not answer: {}", name(), error.what());
    if (error.kind() == ErrorKind::forbidden || error.kind() == ErrorKind::protocol) throw;
  }
  co_return false;
}

Task<> RemoteHost::collect_blobs(std::vector<std::string> needed) {
  co_await send_once(envelope_of(CollectBlobs{std::move(needed)}));
}

}  // namespace roost::fleet
