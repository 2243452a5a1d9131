#include "machine/machine.hpp"

#include "base/log.hpp"
#include "machine/sleep_reasons.hpp"
#include "machine/trim.hpp"

namespace roost::machine {
namespace {

Task<> tell_first_byte(const Services& services, Record record) {
  try {
    co_await services.database.write([&](store::Transaction& sql) {
      record_first_byte(sql, record);
      services.hooks.on_first_byte(sql, record);
    });
  } catch (const Error& error) {
    log::warn("machine {}: {}", record.id, error.what());
  }
}

}  // namespace

Machine::Machine(Services& services, Record record)
    : services_(services),
      record_(std::move(record)),
      recovered_(record_.epoch == 0),
      paused_on_request_(record_.state == State::paused && record_.reason == explain(SleepCause::request)),
      last_end_(record_.state == State::stopped ? record_.reason : "it was restarted") {}

MachineInfo Machine::info() const {
  MachineInfo info{record_.spec,        backend().info(),   record_.id,         record_.state,      record_.reason,
                   record_.base.sha256, record_.created_at, record_.changed_at, record_.expires_at, record_.wake};
  if (record_.state == State::running || services_.hosts.is_fleet())
    info.isolation = record_.isolation.value_or(info.isolation);
  info.processes = record_.spec.process_limit();
  if (!record_.worker.empty()) info.worker = record_.worker;
  if (const auto& copy = record_.copy) info.copy = {copy->time, record_.is_copied(), copy->size, copy->sent};
  return info;
}

Bytes Machine::stored_size() const {
  auto size = size_of(Part::disk).value_or(record_.copy ? record_.copy->size : Bytes{});
  for (const auto part : {Part::memory, Part::ram}) size += size_of(part).value_or(Bytes{});
  return size;
}

Origin Machine::origin_in(const BootId& boot) const {
  return {record_.id, record_.owner, boot, {}, record_.ancestors, record_.outfit.secrets, record_.outfit.mirrors};
}

Environment Machine::environment(const BootId& boot) const {
  auto environment = record_.outfit.variables;
  environment.merge(services_.hooks.environment(origin_in(boot)));
  return environment;
}

Hold Machine::hold(Need need) {
  auto* count = need == Need::request ? &holds_ : &commands_;
  ++*count;
  return {this, [self = shared_from_this(), count](const void* /*machine*/) {
            --*count;
            self->last_used_ = Clock::now();
            self->load_.reset();
          }};
}

void Machine::set_waiting(bool is_waiting) {
  if (std::exchange(is_waiting_, is_waiting) == is_waiting) return;
  last_used_ = Clock::now();
  if (!is_waiting) allow_wake();
}

bool Machine::takes_ram() const {
  return may_write() || (record_.state == State::paused && !has_snapshots());
}

Task<Mutex::Guard> Machine::take_turn() {
  ++claims_;
  const std::shared_ptr<void> on_exit(nullptr, [this](void* /*nothing*/) { --claims_; });
  if (copying_.is_locked()) changed_.notify();
  co_return co_await transitions_.lock();
}

// Waking

Task<Access> Machine::use(Patience patience) {
  auto held = hold();
  const auto needs_source = [&] { return record_.outfit.project && record_.generation == 0 && !record_.source; };
  std::optional<Checkpoint> source;
  if (needs_source() && record_.state != State::removed) source = co_await services_.hooks.find_source(record_);

  const auto deadline = Clock::now() + (patience == Patience::some ? services_.policy.start_wait : 0s);
  const WakeTimer timer;
  auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  if (source && needs_source()) co_await uncancellable(choose_source(*source));
  co_await wake(deadline, timer);
  const Access access{std::move(held), guest_, record_.boot.value()};
  turn.reset();
  while (starting_up_ > 0) co_await changed_.wait();
  co_return access;
}

Task<> Machine::anticipate() {
  const bool was_running = record_.state == State::running;
  const auto access = co_await use();
  if (!was_running) services_.background.spawn(warm_up(access.guest));
}

void Machine::note_output(Clock::time_point since) {
  if (!record_.wake || record_.wake->first_byte) return;
  record_.wake->first_byte = in_milliseconds(Clock::now() - std::max(since, woken_at_));
  services_.metrics.add_first_byte(*record_.wake);
  services_.background.spawn(tell_first_byte(services_, record_));
}

Task<Access> Machine::rejoin(BootId boot, Need need) {
  auto held = hold(need);
  const auto may_sleep = [&] { return need == Need::command && is_waiting_; };
  bool was_refused = false;
  while (true) {
    // Each try would cut the copy of its disk short.
    while (copying_.is_locked() && record_.boot == boot && !guest_ &&
           (paused_on_request_ || may_sleep() || was_refused))
      co_await race(changed_.wait(), sleep_for(500ms));
    auto turn = co_await take_turn();
    co_await uncancellable(notice_loss());
    if (record_.boot != boot) fail(ErrorKind::gone, "the machine stopped: {}", last_end_);
    if (guest_) co_return Access{std::move(held), guest_, boot};
    try {
      if (!paused_on_request_ && !may_sleep()) co_await wake(Clock::now(), WakeTimer());
    } catch (const Error& error) {
      if (!is_lack_of_room(error) && record_.boot == boot) throw;
      was_refused = true;
    }
    turn.reset();
    if (record_.state == State::paused) co_await race(changed_.wait(), sleep_for(may_sleep() ? 1min : 500ms));
  }
}

std::optional<Access> Machine::link() const {
  return guest_ && !guest_->failure() && record_.boot ? std::optional(Access{nullptr, guest_, record_.boot.value()})
                                                      : std::nullopt;
}

void Machine::allow_wake() {
  paused_on_request_ = false;
  changed_.notify();
}

Task<> Machine::wake(Clock::time_point deadline, WakeTimer timer) {
  if (record_.state == State::removed) fail(ErrorKind::gone, "machine {} was removed: {}", record_.id, record_.reason);
  if (record_.state == State::running) co_return;

  // Its processes are gone, and only the wake will tell whether its disk is too.
  if (takes_ram() && host().is_lost())
    co_await uncancellable(end(fmt::format("its worker {} was lost", record_.worker)));
  waking_on_ = co_await await_room(deadline);
  const std::shared_ptr<void> on_exit(nullptr, [this](void* /*nothing*/) {
    waking_on_ = nullptr;
    host().capacity().track(shared_from_this());
  });
  waking_on_->capacity().track(shared_from_this());
  timer.lap(&Wake::queue);
  services_.spares.make_way();
  const auto resume_or_start = [&]() -> Task<> {
    if (co_await has_lost_its_disk()) co_await fall_back();
    if (record_.state == State::archived) timer.wake.from = WakeSource::archived;
    if (record_.state == State::archived || waking_on_ != &host()) co_await arrive();
    if (record_.state == State::paused) co_await resume(timer);
    if (record_.state == State::stopped) co_await start(timer);
  };
  co_await uncancellable(resume_or_start());
}

/// The owner's room is checked last, with no wait after it, or two wakes could both take the last of it.
Task<Host*> Machine::await_room(Clock::time_point deadline) {
  const auto& hooks = services_.hooks;
  while (true) {
    while (!hooks.may_wake(*this)) co_await hooks.make_way(*this);
    if (auto* chosen = services_.hosts.place(*this)) {
      co_await chosen->capacity().admit(*this, deadline);
      if (hooks.may_wake(*this)) co_return chosen;
    } else if (Clock::now() < deadline) {
      co_await sleep_for(100ms);
    } else if (host().standing() == Standing::silent) {
      fail(ErrorKind::busy, "its worker {} does not answer, and may still have the machine", record_.worker);
    } else {
      fail(ErrorKind::busy, "no worker is ready for it; `roost worker ls` lists them");
    }
  }
}

Task<std::shared_ptr<Guest>> Machine::take_over(Woken woken, const Record& next, WakeTimer& timer) {
  if (!woken.guest) woken.guest = co_await reach(host(), next, sync_patience);
  timer.add(woken.phases);
  co_return woken.guest;
}

/// Leaves the machine running, or else stopped: the disk is whole without the snapshot.
Task<> Machine::resume(WakeTimer& timer) {
  timer.wake.from = WakeSource::paused;
  auto flaw = co_await snapshot_flaw();
  try {
    if (!flaw) {
      timer.lap(&Wake::disks);
      const auto guest = co_await take_over(co_await host().call(order::Resume{{record_}}), record_, timer);
      auto next = record_;
      next.wake = timer.wake;
      co_await run_with(guest, next);
      co_return;
    }
  } catch (const Error& error) {
    flaw = error.what();
  }
  co_await end("its paused processes were lost, because " + *flaw);
}

/// It is recorded before anything runs, so that a later server knows what to look for.
Task<Platform> Machine::choose_platform() {
  auto platform = co_await host().call(order::ChoosePlatform{{record_}});
  if (platform.backend == record_.backend) co_return platform;
  auto next = record_;
  next.backend = platform.backend;
  co_await save(next, false);
  record_ = std::move(next);
  co_return platform;
}

Task<> Machine::start(WakeTimer& timer) {
  const auto platform = co_await choose_platform();
  auto next = record_;
  next.boot = BootId::generate();
  next.platform = platform.fingerprint;
  next.isolation = platform.isolation;
  next.reason = "it was started";
  next.ancestors.clear();
  next.volumes.clear();
  for (const auto& volume : co_await services_.volumes.resolve(record_.owner, record_.spec.volumes)) {
    next.volumes.push_back(volume.digest);
  }
  std::optional<Error> failure;
  try {
    if (timer.wake.from != WakeSource::archived || next.source)
      timer.wake.from = next.source           ? WakeSource::checkpoint
                        : next.generation > 0 ? WakeSource::stopped
                                              : WakeSource::blank;
    co_await host().provide(next.drives());
    services_.spares.expect_more_like(next);
    const auto spare = next.generation == 0 ? co_await services_.spares.take(next) : nullptr;
    std::shared_ptr<Guest> guest;
    if (next.source) guest = co_await start_from_source(next, timer);
    const bool is_afresh = !guest;
    if (is_afresh) guest = co_await start_from_disk(next, spare, timer);
    next.wake = timer.wake;
    crash_point("start.launched");
    const bool had_source = std::exchange(next.source, std::nullopt).has_value();
    co_await run_with(guest, next);
    if (had_source) services_.background.spawn(services_.checkpoints.sweep());
    if (is_afresh && (next.outfit.start || next.outfit.ready)) {
      ++starting_up_;
      services_.background.spawn(start_up(shared_from_this(), {hold(), guest, next.boot.value()}));
    }
    co_return;
  } catch (const Error& error) {
    failure = error;
  }
  co_await host().call_unless_lost(order::End{{record_}, false});
  if (host().is_lost()) fail(ErrorKind::busy, "its worker {} was lost as it started", record_.worker);
  fail(failure->kind() == ErrorKind::no_space ? ErrorKind::no_space : ErrorKind::unavailable,
       "machine {} could not start: {}", record_.id, failure->what());
}

Task<> Machine::prepare_memory(const Record& next) {
  const auto& local = services_.hosts.local();
  const auto id = record_.id.str();
  if (host().is_local()) {
    const auto disk = local.crew()->path_of(id, Part::memory);
    co_await services_.hooks.prepare_memory(next, fs::exists(disk), disk);
    co_return;
  }
  const bool has_one = (co_await host().call(order::Measure{{id}})).size_of(Part::memory).has_value();
  const auto scratch = local.scratch();
  const auto fresh = scratch.path() / "memory";
  if (co_await services_.hooks.prepare_memory(next, has_one, fresh)) co_return;
  if (has_one) co_await host().call(order::RemoveParts{{id}, {Part::memory}});
  if (fs::exists(fresh)) co_await host().deliver(id, Part::memory, fresh);
}

Task<std::shared_ptr<Guest>> Machine::start_from_disk(Record& next, std::shared_ptr<Guest> spare, WakeTimer& timer) {
  co_await prepare_memory(next);
  timer.lap(&Wake::disks);
  if (!spare)
    co_return co_await take_over(co_await host().call(order::Start{{next}, services_.hooks.provision()}), next, timer);
  timer.wake.from = WakeSource::spare;
  co_await Launcher::claim(*spare, services_.hosts.local().crew()->files_of(next.id.str()), next, timer);
  co_return spare;
}

bool Machine::waits_for_budget() const {
  return record_.state != State::running && record_.reason == explain(SleepCause::budget);
}

Task<> Machine::run_with(std::shared_ptr<Guest> guest, Record next) {
  if (next.state != State::running) {
    if (next.expires_at && waits_for_budget()) *next.expires_at += now() - record_.changed_at;
    if (next.state == State::paused) next.reason = "it was woken";
    next.state = State::running;
    next.changed_at = now();
    ++next.generation;
    woken_at_ = Clock::now();
    co_await save(next, true);
    if (next.wake) services_.metrics.add(*next.wake);
    services_.spares.make_way();
  }
  record_ = std::move(next);
  guest_ = guest;
  last_used_ = Clock::now();
  allow_wake();
  services_.background.spawn(watch(shared_from_this(), std::move(guest), record_.boot.value()));
  services_.hooks.on_start(shared_from_this());
}

Task<> Machine::save(Record record, bool announce) {
  co_await services_.database.write([&](store::Transaction& sql) {
    update_record(sql, record);
    if (announce && record.state == State::running) record_wake(sql, record);
    if (announce) services_.hooks.on_state(sql, record);
  });
  if (announce) log::info("machine {} is {}: {}", record.id, to_string(record.state), record.reason);
}

}  // namespace roost::machine
