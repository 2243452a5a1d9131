#include "memory/depot.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "memory/git_program.hpp"
#include "memory/intake.hpp"
#include "memory/quarantine.hpp"

namespace roost::memory {
namespace {

const std::string ref_folder = "refs/heads/main/";
const std::string lock_key = ref_folder + "LOCK#.lock";
constexpr Duration lock_lifetime = 60s;
constexpr Duration pull_interval = 5min;
constexpr Duration full_interval = 1h;
constexpr std::int64_t most_increments = 1000;

std::string epoch_prefix(std::int64_t epoch) {
  return fmt::format("epochs/{}-", epoch);
}

Oid commit_of(const Fd& bundle) {
  if (const auto commit = read_bundle_header(bundle)) return *commit;
  fail(ErrorKind::invalid, "it is not a git bundle");
}

bool has_root_among(const Repository& repository, const Oid& tip, const std::vector<std::string>& roots) {
  return std::ranges::any_of(roots,
                             [&](const auto& root) { return repository.reaches(tip, Oid::parse(root).value()); });
}

}  // namespace

/// The full ones first.
Task<std::vector<Depot::Bundle>> Depot::list_bundles() {
  std::vector<Bundle> bundles;
  for (const auto& [key, modified] : co_await bucket_->list()) {
    const bool is_full = key.starts_with(ref_folder);
    const auto name = fs::path(key).stem().string();
    const auto dash = is_full ? std::string::npos : name.find('-');
    const auto commit = Oid::parse(name.substr(dash + 1));
    if (commit && key.starts_with(epoch_prefix(vault_.standing().epoch)))
      bundles.insert(bundles.begin(), {key, *commit, true});
    if (!commit || !key.ends_with(".bundle") || !(is_full || key.starts_with("increments/"))) continue;
    bundles.insert(is_full ? bundles.begin() : bundles.end(), {key, *commit, is_full});
    if (!is_full) last_number_ = std::max(last_number_, parse_count(name.substr(0, dash)).value_or(0));
  }
  co_return bundles;
}

Task<Fd> Depot::download(std::string key) {
  auto file = nameless_file(vault_.scratch_folder());
  co_await bucket_->get(std::move(key), file);
  co_return file;
}

Task<> Depot::restore(fs::path repository) {
  epoch_ = -1;
  // A new vault begins though the store is down. If the store has one after all, the two are merged later.
  if (!vault_.standing().is_stored) co_return;
  const auto& retired = vault_.standing().retired_roots;
  std::string current = "the list of its bundles";
  try {
    for (const auto& bundle : co_await list_bundles()) {
      current = bundle.key;
      const auto file = co_await download(bundle.key);
      const Quarantine quarantine(repository, vault_.scratch_folder());
      try {
        commit_of(file);
        co_await quarantine.take(file);
      } catch (const Error& error) {
        if (bundle.is_full || error.kind() != ErrorKind::invalid) throw;
        log::warn("memory: {} cannot be restored: {}", bundle.key, error.what());
        continue;
      }
      co_await offload([&] {
        if (has_root_among(quarantine.open(), bundle.commit, retired)) return;
        quarantine.admit();
        Repository opened(repository);
        const auto tip = opened.tip();
        opened.set_tip(tip ? merge_commits(opened, *tip, bundle.commit).id : bundle.commit);
      });
    }
  } catch (const Error& error) {
    fail(ErrorKind::unavailable, "this host has no copy of the memory, and cannot restore it from {}, at {}: {}",
         bucket_->location(), current, error.what());
  }
  if (!co_await offload([&] { return Repository(repository).tip(); }))
    log::warn("memory: {} has no bundle of the present epoch, so the vault begins anew", bucket_->location());
}

Task<> Depot::run() {
  for (Duration delay{}; !vault_.is_retired();) {
    const auto tip = vault_.tip();
    try {
      co_await save(Form::increment);
      co_await vault_.repack_if_due();
      // It gives git-remote-s3 what the increments have, and bounds the time that a restore takes.
      if (increments_ >= most_increments || (increments_ > 0 && Clock::now() - full_at_ >= full_interval))
        co_await save(Form::full);
      delay = {};
    } catch (const Error& error) {
      if (vault_.is_retired()) co_return;
      if (delay == Duration()) log::warn("memory is not saved to {} for now: {}", bucket_->location(), error.what());
      delay = std::clamp<Duration>(delay * 2, 500ms, 30s);
    }
    co_await (delay > Duration() ? sleep_for(delay) : race(vault_.until_tip_leaves(tip), sleep_for(pull_interval)));
  }
}

Task<> Depot::save(Form form) {
  const auto turn = co_await turn_.lock();
  try {
    co_await bring_up_to_date(form);
    failure_.reset();
  } catch (const Error& error) {
    failure_ = error.what();
    fail(ErrorKind::unavailable, "memory is safe on this host, but cannot be saved to {}: {}", bucket_->location(),
         error.what());
  }
}

Task<> Depot::confirm() {
  if (saved_ == vault_.tip() && epoch_ == vault_.standing().epoch) co_return;
  try {
    co_await save(Form::increment);
  } catch (const Error& error) {
    fail(ErrorKind::unavailable, "the change is not safe until the object store has it: {}",
         failure_.value_or(error.what()));
  }
}

/// From the moment that an epoch is recorded, the store's older bundles are refused. Another server needs this one
/// then.
Task<> Depot::stage_epoch(fs::path repository, std::int64_t epoch) {
  for (const auto& object : co_await bucket_->list()) {
    if (object.key.starts_with(epoch_prefix(epoch))) co_await bucket_->remove(object.key);
  }
  const auto file =
      co_await run_git({repository, {"bundle", "create", "--quiet", "-", "refs/heads/main"}}, vault_.scratch_folder());
  co_await bucket_->put(epoch_prefix(epoch) + commit_of(file).str() + ".bundle", file);
}

Task<> Depot::bring_up_to_date(Form form) {
  const auto held = co_await vault_.lease();
  if (epoch_ != vault_.standing().epoch) {
    taken_.clear();
    saved_.reset();
  }
  if (form == Form::full || !saved_ || Clock::now() - pulled_at_ >= pull_interval) {
    const auto bundles = co_await pull();
    if (bundles.size() != 1 || bundles[0].commit != vault_.tip()) {
      if (std::ranges::count(bundles, true, &Bundle::is_full) != 1) form = Form::full;
    } else if (!vault_.standing().must_purge && vault_.standing().is_stored) {
      is_disturbed_ = false;
      // A crash may have come before the lock's release.
      if (co_await holds_lock()) co_await bucket_->remove(lock_key);
      co_return;
    }
  }
  const bool must_be_full =
      form == Form::full || !saved_ || is_disturbed_ || vault_.standing().must_purge || !vault_.standing().is_stored;
  if (!must_be_full && (saved_ == vault_.tip() || co_await push_increment())) co_return;
  co_await push_full();
}

/// Merges each bundle that the vault lacks. Gives those that it has, or has refused.
Task<std::vector<Depot::Bundle>> Depot::pull() {
  std::vector<Bundle> settled;
  std::optional<Oid> latest;
  for (const auto& bundle : co_await list_bundles()) {
    if (!taken_.contains(bundle.key) && !co_await take_in(bundle)) continue;
    settled.push_back(bundle);
    if (!taken_.contains(bundle.key)) continue;
    // An increment counts only on top of a full bundle of this history.
    const auto follows = [&](const Snapshot& snapshot) { return snapshot.repository.reaches(bundle.commit, *latest); };
    if (latest ? co_await vault_.read(follows) : bundle.is_full) latest = bundle.commit;
  }
  increments_ = std::ranges::count(settled, false, &Bundle::is_full);
  pulled_at_ = Clock::now();
  epoch_ = vault_.standing().epoch;
  saved_.reset();
  if (latest) note_saved(*latest);
  co_return settled;
}

/// False if it must be left where it is.
Task<bool> Depot::take_in(const Bundle& bundle) {
  const auto is_known = [&](const Snapshot& snapshot) {
    return snapshot.repository.reaches(snapshot.commit, bundle.commit);
  };
  if (!co_await vault_.read(is_known)) {
    if (!bundle.is_full && vault_.standing().must_purge) co_return true;
    const auto file = co_await download(bundle.key);
    Reception reception{.refusal = Error(ErrorKind::invalid, "it is not a git bundle")};
    if (read_bundle_header(file)) {
      const Arrival arrival{bundle.commit, {.allows_new_roots = true}, Rivals::keep_both, {}, {}, "store"};
      reception = co_await receive(vault_, kept_, arrival, file);
    }
    // The increments may rest on commits that the new bundle lacks.
    is_disturbed_ = true;
    if (const auto& refusal = reception.refusal) {
      if (refusal->kind() == ErrorKind::gone) co_return true;
      log::warn("memory: {} in {} was refused: {}", bundle.key, bucket_->location(), refusal->what());
      // A full one that is damaged would otherwise stand in git-remote-s3's way for ever.
      co_return reception.is_kept || (bundle.is_full && refusal->kind() == ErrorKind::invalid);
    }
  }
  taken_.insert(bundle.key);
  co_return true;
}

Task<bool> Depot::push_increment() {
  const auto tip = vault_.tip();
  const auto file = nameless_file(vault_.scratch_folder());
  if (!co_await offload(
          [&, since = *saved_] { return write_increment(Repository(vault_.repository()), since, tip, file); }))
    co_return false;
  const auto key = fmt::format("increments/{:010}-{}.bundle", ++last_number_, tip.str());
  crash_point("store.increment_made");
  co_await bucket_->put(key, file);
  crash_point("store.increment_put");
  taken_.insert(key);
  ++increments_;
  note_saved(tip);
  co_return true;
}

Task<> Depot::push_full() {
  const auto release = [&]() -> Task<> {
    try {
      co_await within(5s, "releasing the lock", bucket_->remove(lock_key));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): we know it as ours the next time
    }
  };
  co_await lock();
  crash_point("store.locked");
  co_await finally(replace_bundles(), release());
}

Task<> Depot::replace_bundles() {
  // Again, since someone may have pushed before we had the lock.
  const auto old = co_await pull();
  const auto file = co_await run_git({vault_.repository(), {"bundle", "create", "--quiet", "-", "refs/heads/main"}},
                                     vault_.scratch_folder());
  const auto commit = commit_of(file);
  const auto key = ref_folder + commit.str() + ".bundle";
  co_await bucket_->put(key, file);
  crash_point("store.bundle_put");
  co_await bucket_->put_if_absent("HEAD", "refs/heads/main");
  crash_point("store.head_put");
  if (!vault_.standing().is_stored)
    co_await vault_.change_standing([](Standing& standing) { standing.is_stored = true; });
  taken_ = {key};
  note_saved(commit);

  std::set<std::string> spent;
  for (const auto& bundle : old) spent.insert(bundle.key);
  if (vault_.standing().must_purge) {
    // Other branches that were pushed there share the old history.
    for (const auto& object : co_await bucket_->list()) spent.insert(object.key);
  }
  for (const auto& one : spent) {
    if (one == key || one == lock_key || one == "HEAD" || one.ends_with("PROTECTED#")) continue;
    co_await bucket_->remove(one);
    crash_point("store.old_removed");
  }
  increments_ = 0;
  is_disturbed_ = false;
  full_at_ = Clock::now();
  if (vault_.standing().must_purge)
    co_await vault_.change_standing([](Standing& standing) { standing.must_purge = false; });
  crash_point("store.replaced");
}

std::string Depot::signature() const {
  // One server of a fleet leads at a time, so a lock that another left is stale.
  if (is_shared_) return "roost fleet";
  return "roost " + sha256(vault_.repository().string() + read_file_if_present("/etc/machine-id").value_or(""));
}

Task<bool> Depot::holds_lock() {
  try {
    co_return co_await store::get_bytes(*bucket_, lock_key) == signature();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  co_return false;
}

Task<> Depot::lock() {
  if (co_await bucket_->put_if_absent(lock_key, signature())) co_return;
  const auto all = co_await bucket_->list();
  const auto found = std::ranges::find(all, lock_key, &store::Listing::key);
  if (found != all.end() && (now() - found->modified > lock_lifetime || co_await holds_lock()))
    co_await bucket_->remove(lock_key);
  if (!co_await bucket_->put_if_absent(lock_key, signature()))
    fail(ErrorKind::busy, "someone else is pushing there, and holds its lock");
}

/// The file lets a new server tell how far the store is behind before it has reached it.
void Depot::note_saved(const Oid& commit) {
  saved_ = commit;
  write_file(vault_.derived_folder() / "saved", commit.str());
}

Task<> Depot::erase() {
  const auto turn = co_await turn_.lock();
  co_await bucket_->clear();
}

Task<DepotStatus> Depot::status() {
  DepotStatus status{.store = bucket_->location(), .store_error = failure_};
  co_await vault_.read([&](const Snapshot& snapshot) {
    auto saved = Oid::parse(read_file_if_present(vault_.derived_folder() / "saved").value_or(""));
    if (saved && !snapshot.repository.has_commit(*saved)) saved.reset();
    const auto unsaved = snapshot.repository.history(snapshot.commit, saved);
    status.unsaved_commits = std::ssize(unsaved);
    if (!unsaved.empty()) status.unsaved_since = snapshot.repository.commit(unsaved[0]).committer.time;
  });
  co_return status;
}

}  // namespace roost::memory
