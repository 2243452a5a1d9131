#include "fleet/worker.hpp"

#include "base/log.hpp"
#include "fleet/watchdog.hpp"
#include "http/server.hpp"
#include "http/shared_key.hpp"
#include "image/collection.hpp"

namespace roost::fleet {
namespace {

constexpr std::size_t folders_in_a_page = 5000;
constexpr int watchdog_lock = 3;

/// The server says nothing more after its request, so this ends when it has lost interest.
Task<> until_closed(ByteSource& server) {
  co_await drain(server);
  fail(ErrorKind::disconnected, "the server left");
}

}  // namespace

Task<> Worker::run(Fd listener) {
  co_await race(race(keep_lease(), until_left()),
                http::accept_connections(std::move(listener), std::bind_front(&Worker::serve, this)));
  // The row holds an administrator's drain, which must outlast this process.
  const auto own = co_await leases_.find(parts_.name);
  co_await (own && own->is_draining ? leases_.end(parts_.name, tenure_.epoch)
                                    : leases_.remove(parts_.name, tenure_.epoch));
  co_await supervisor_.end(parts_.watchdog_folder, 0s);
}

// The lease

Task<> Worker::start_watchdog() {
  if (machine::Supervisor::is_alive(parts_.watchdog_folder)) co_return;
  co_await supervisor_.end(parts_.watchdog_folder, 0s);
  make_private_folders(parts_.watchdog_folder.folder);
  supervisor_.launch(parts_.watchdog_folder, {.argv = parts_.watchdog, .detached = true}, watchdog_lock);
}

Task<> Worker::renew_or_take() {
  co_await start_watchdog();
  auto asked_at = uptime();
  auto epoch = tenure_.epoch;
  if (epoch == 0 || !co_await leases_.renew(parts_.name, epoch, parts_.lease_time)) {
    // Its machines may be another worker's by now, also those that are only about to start.
    tenure_ = {};
    tenure_.write(parts_.tenure_file);
    const bool is_launching = launches_ > 0;
    if (co_await end_all_machines(crew()) > 0 || is_launching) co_return;
    asked_at = uptime();
    const auto taken = co_await leases_.take(parts_.name, parts_.holder, parts_.address, parts_.lease_time);
    if (!taken) fail(ErrorKind::conflict, "another worker has the name {}; give each its own node_name", parts_.name);
    epoch = taken->epoch;
    log::info("this worker has its lease, for term {}", epoch);
  }
  tenure_ = {epoch, asked_at + safe_part_of(parts_.lease_time)};
  tenure_.write(parts_.tenure_file);
  if (const auto leader = co_await leases_.find(leader_lease)) leader_ = std::max(leader_, leader->epoch);
}

Task<> Worker::keep_lease() {
  // The lease names the address, and Nomad may have given this process another.
  const auto is_moved = [&]() -> Task<bool> {
    const auto own = co_await leases_.find(parts_.name);
    co_return own && own->address != parts_.address;
  };
  bool is_checked = false;
  for (bool is_failing = false;;
       co_await sleep_for(is_failing || tenure_.epoch == 0 ? 250ms : parts_.lease_time / 10)) {
    try {
      if (!is_checked && co_await is_moved()) tenure_ = {};
      is_checked = true;
      co_await renew_or_take();
      is_failing = false;
    } catch (const Error& error) {
      if (!std::exchange(is_failing, true)) log::warn("this worker's lease: {}", error.what());
    }
  }
}

Task<> Worker::until_left() {
  const auto has_no_leader = [&] { return Clock::now() - asked_at_ > 5s; };
  while (!is_leaving_ || !(is_emptied_ || (has_no_leader() && crew().machines().empty()))) co_await sleep_for(100ms);
}

// Requests

std::optional<std::string> Worker::refusal_of(const Request& request) {
  leader_ = std::max(leader_, request.leader);
  if (request.leader < leader_) return "another server has taken over";
  if (request.worker != tenure_.epoch || !tenure_.is_valid()) return "that term of its lease is over";
  return std::nullopt;
}

Task<> Worker::serve(std::unique_ptr<ByteStream> server) {
  std::string failure;
  try {
    server = co_await within(10s, "the handshake", http::accept_with_key(std::move(server), parts_.key));
    const auto asked = co_await within(10s, "the request", wire::read_request(*server));
    const auto request = from_json<Request>(asked.body);
    const auto refusal = refusal_of(request);
    co_await server->write(wire::encode_reply(refusal));
    if (!refusal) co_await dispatch(asked.type, request, *server);
  } catch (const Error& error) {
    failure = wire::encode_failure(error);
  } catch (const fs::filesystem_error& error) {
    failure = wire::encode_failure(system_error(error.code().value(), "use " + error.path1().string()));
  }
  try {
    if (!server || failure.empty()) co_return;
    co_await server->write(failure);
    // To close with a file unread would reset the connection, and the reason would be lost.
    co_await race(drain(*server), sleep_for(5s));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server has lost interest
  }
}

Task<> Worker::reply(const Request& request, Json value, ByteSink& server) const {
  Result result{std::move(value)};
  if (!request.subject.empty()) result.holdings = crew().holdings(request.subject);
  co_await server.write(wire::encode_reply(result));
}

/// Orders for one folder take turns, also those of a former leader that are still under way.
Task<std::shared_ptr<void>> Worker::take_turn(const Request& request) {
  auto turn = co_await turns_.lock(request.subject);
  if (const auto refusal = refusal_of(request)) fail(ErrorKind::unavailable, "the worker refused: {}", *refusal);
  co_return turn;
}

/// The connection of a server that was cut off may never end.
Task<> Worker::until_refused(const Request& request) {
  while (!refusal_of(request)) co_await sleep_for(500ms);
  fail(ErrorKind::disconnected, "the worker gave up an order from an earlier term");
}

template <class Order>
Task<> Worker::carry_out(const Request& request, ByteStream& server) {
  Json value;
  const auto perform = [&]() -> Task<> {
    constexpr bool launches = std::same_as<typename Order::Reply, machine::Woken>;
    launches_ += launches ? 1 : 0;
    const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) { launches_ -= launches ? 1 : 0; });
    // If it was stopped while this worker was lost, nobody has cleaned up after it.
    if (launches && Order::type != machine::order::Resume::type) co_await crew().destroy(request.subject);
    const auto result = co_await crew().perform(from_json<Order>(request.body));
    if constexpr (launches) co_await result.guest->close();
    value = to_json(result);
  };
  const auto turn = Order::changes ? co_await take_turn(request) : nullptr;
  co_await (Order::changes ? uncancellable(perform())
                           : race(perform(), race(until_closed(server), until_refused(request))));
  co_await reply(request, std::move(value), server);
}

Task<> Worker::dispatch(const std::string& type, const Request& request, ByteStream& server) {
  std::optional<Task<>> order;
  boost::mp11::mp_for_each<boost::mp11::mp_transform<std::type_identity, machine::order::All>>([&](auto one) {
    using Order = typename decltype(one)::type;
    if (type == Order::type) order.emplace(carry_out<Order>(request, server));
  });
  if (order) co_return co_await std::move(*order);
  if (type == Connect::type) co_return co_await relay_channel(request, server);
  if (type == FetchPart::type) co_return co_await send_part(request, server);
  if (type == DeliverPart::type) co_return co_await take_part(request, server);

  Json value = JsonObject();
  if (type == AskReport::type) {
    value = to_json(report(from_json<AskReport>(request.body)));
  } else if (type == Survey::type) {
    value = to_json(co_await survey(from_json<Survey>(request.body)));
  } else if (type == ClaimBlobs::type) {
    value = to_json(co_await offload([&] { return claim(from_json<ClaimBlobs>(request.body)); }));
  } else if (type == GetBlob::type) {
    co_await get_blob(from_json<GetBlob>(request.body));
  } else if (type == CollectBlobs::type) {
    co_await offload([&] { collect(from_json<CollectBlobs>(request.body)); });
  } else {
    fail(ErrorKind::unavailable, "the worker {} is too old for '{}'; upgrade it", parts_.name, printable(type, 40));
  }
  co_await reply(request, std::move(value), server);
}

/// A VMM takes one connection at a time, and the last may be that of a server which is cut off.
Task<> Worker::relay_channel(const Request& request, ByteStream& server) {
  auto turn = co_await take_turn(request);
  const auto replaced = std::make_shared<Condition>();
  if (const auto former = std::exchange(channels_[request.subject], replaced)) former->notify();
  const auto is_current = [&] {
    return channels_.contains(request.subject) && channels_.at(request.subject) == replaced;
  };
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) {
    if (is_current()) channels_.erase(request.subject);
  });
  const auto until_replaced = [&]() -> Task<> {
    while (is_current()) co_await replaced->wait();
  };
  const auto channel = co_await parts_.host.connect(from_json<Connect>(request.body).machine);
  co_await reply(request, nullptr, server);
  turn.reset();
  try {
    co_await race(race(copy(server, *channel), copy(*channel, server)), until_replaced());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a reason would be taken for a frame
  }
}

Task<> Worker::send_part(const Request& request, ByteStream& server) {
  const auto file = crew().path_of(request.subject, from_json<FetchPart>(request.body).part);
  const bool has_it = fs::exists(file);
  co_await reply(request, has_it, server);
  if (has_it) co_await send_file(file, server);
}

Task<> Worker::take_part(const Request& request, ByteStream& server) {
  const auto turn = co_await take_turn(request);
  co_await crew().replace(request.subject, from_json<DeliverPart>(request.body).part, [&](const fs::path& draft) {
    return race(receive_file(server, draft), until_refused(request));
  });
  co_await reply(request, nullptr, server);
}

Report Worker::report(const AskReport& asked) {
  asked_at_ = Clock::now();
  is_emptied_ = asked.is_emptied && is_leaving_;
  const auto& host = parts_.host;
  Report made{
      run_, parts_.isolation, is_leaving_, parts_.lease_time, host.ram_limit(), host.ram_available(), host.disk_free()};
  for (const auto& [folder, relay] : channels_) {
    machine::trim_console(crew().files_of(folder));
    made.alive[folder] = crew().holdings(folder);
  }
  return made;
}

Task<Folders> Worker::survey(Survey asked) const {
  auto names = co_await crew().perform(machine::order::ListCheckpoints{});
  co_return co_await offload([&] {
    std::ranges::move(crew().machines(), std::back_inserter(names));
    Folders page;
    for (auto name = std::ranges::upper_bound(names, asked.after);
         name != names.end() && page.size() < folders_in_a_page; ++name)
      page[*name] = crew().holdings(*name);
    return page;
  });
}

// Images and volumes

std::vector<image::Digest> Worker::claim(const ClaimBlobs& asked) const {
  std::vector<image::Digest> lacking;
  for (const auto& blob : asked.blobs) {
    if (parts_.images.contains(blob)) image::Pins(parts_.images, crew().folder()).claim(blob, "fleet");
    if (!parts_.images.contains(blob)) lacking.push_back(blob);
  }
  return lacking;
}

Task<> Worker::get_blob(GetBlob asked) {
  const auto turn = co_await fetching_.lock();
  if (!parts_.images.contains(asked.blob)) co_await fetch_blob(parts_.buckets, asked, parts_.images, crew().folder());
}

void Worker::collect(const CollectBlobs& asked) const {
  const image::Pins pins(parts_.images, crew().folder());
  pins.replace(pins.settled(), {asked.needed.begin(), asked.needed.end()});
  image::collect(parts_.images, parts_.cache);
}

}  // namespace roost::fleet
