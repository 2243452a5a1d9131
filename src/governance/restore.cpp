#include "governance/restore.hpp"

#include <fcntl.h>

#include "governance/parcel.hpp"
#include "governance/table_dump.hpp"
#include "identity/audit.hpp"
#include "identity/users.hpp"
#include "image/collection.hpp"
#include "memory/git_program.hpp"
#include "project/projects.hpp"
#include "session/runner.hpp"

namespace roost::governance {
namespace {

using store::Transaction;

/// While it exists, the home is not whole.
constexpr const char* staging_name = "restoring";

/// What a restore makes, and so what must not be there before.
constexpr std::array state_names{"roost.db", "roost.db-wal", "roost.db-shm", "secret.key", "authority.pem",
                                 "token",    "machines",     "checkpoints",  "memory",     "objects"};

/// The tables as they were when the backup was made.
std::vector<store::Schema> schemas_of(const Manifest& manifest, std::vector<store::Schema> known) {
  bool is_newer = manifest.format > backup_format;
  for (const auto& [folder, version] : manifest.schemas) {
    const auto found = std::ranges::find(known, folder, &store::Schema::folder);
    is_newer = is_newer || found == known.end() || version > std::ssize(found->steps);
  }
  if (is_newer)
    fail(ErrorKind::conflict, "a newer Roost ({}) made this backup; upgrade this one", printable(manifest.version, 40));
  for (auto& [folder, steps] : known)
    steps.resize(manifest.schemas.contains(folder) ? std::max<std::int64_t>(0, manifest.schemas.at(folder)) : 0);
  return known;
}

void settle_machines(Transaction& sql, const Contents& contents) {
  // The backup has every disk. What is in the object store stays the original's.
  sql.execute("DELETE FROM archives");
  sql.execute("UPDATE machines SET worker = '', disk_copy = NULL");
  for (const auto& row : sql.query("SELECT id FROM machines")) {
    const auto id = row.get<std::string>(0);
    const auto found = contents.machines.find(id);
    if (found == contents.machines.end()) {
      sql.execute("DELETE FROM machines WHERE id = ?", id);
      continue;
    }
    const auto& [backend, spec, base, generation] = found->second;
    sql.execute(
        "UPDATE machines SET state = ?, reason = 'it was restored from a backup', changed_at = ?, pausing = 0,"
        " boot = NULL, source = NULL, volumes = '[]', backend = ?, spec = ?, base = ?, generation = ? WHERE id = ?",
        machine::State::stopped, now(), backend, spec, base.sha256, generation, id);
  }
}

void settle_checkpoints(Transaction& sql, const Contents& contents) {
  const std::set copied(contents.checkpoints.begin(), contents.checkpoints.end());
  for (const auto& row : sql.query("SELECT fields FROM checkpoints")) {
    auto one = row.get<machine::Checkpoint>(0);
    one.processes.reset();
    one.worker.clear();
    one.copy.reset();
    sql.execute("UPDATE checkpoints SET fields = ? WHERE id = ?", one, one.id);
    if (!copied.contains(one.id)) machine::Checkpoints::release(sql, one.id);
  }
  for (const auto& row : sql.query("SELECT id, standing FROM projects")) {
    const auto checkpoint = row.get<project::Projects::Standing>(1).checkpoint;
    if (checkpoint && !copied.contains(*checkpoint))
      sql.execute("UPDATE projects SET standing = '{}' WHERE id = ?", row.get<ProjectId>(0));
  }
}

/// The server finishes these removals, as it would after a crash.
template <class IdType>
void mark_missing(Transaction& sql, const std::string& table, const std::string& mark, const std::vector<IdType>& ids) {
  const std::set present(ids.begin(), ids.end());
  for (const auto& row : sql.query("SELECT id FROM " + table)) {
    if (const auto id = row.get<IdType>(0); !present.contains(id))
      sql.execute(fmt::format("UPDATE {} SET {} = 1 WHERE id = ?", table, mark), id);
  }
}

class Restore {
 public:
  explicit Restore(Destination destination) : to_(std::move(destination)) {}

  Task<Restored> run(Fd input) {
    if (fs::exists(staging_)) clear();
    for (const char* name : state_names) {
      if (fs::exists(to_.home / name))
        fail(ErrorKind::conflict, "{} is not empty: it has {}. Set ROOST_HOME to a new folder", to_.home.string(),
             name);
    }
    make_private_folders(staging_);
    bool is_whole = false;
    const std::shared_ptr<void> on_exit(nullptr,
                                        [&](void* /*nothing*/) { is_whole ? remove_tree(staging_) : clear(); });

    co_await offload([&] { unpack(input); });
    const auto contents = decode<Contents>(read_file(staging_ / "contents.json"));
    co_await offload([&] { place_files(); });
    crash_point("restore.files_placed");
    store::Database database(to_.choose_database());
    co_await database.write([&](Transaction& sql) {
      if (store::Database::versions(sql).empty()) return;
      fail(ErrorKind::conflict, "the database has Roost's tables already. Name an empty one in ROOST_DATABASE");
    });
    for (const auto& [owner, standing] : contents.vaults) co_await place_vault(UserId::parse(owner));
    co_await offload([&] { place_images(contents); });
    co_await database.write([&](Transaction& sql) { load_rows(sql, contents); });
    is_whole = true;
    co_return result_;
  }

 private:
  void clear() const {
    for (const char* name : state_names) remove_tree(to_.home / name);
    for (const auto& file : settings_) remove_tree(file);
    remove_tree(staging_);
  }

  /// A newer backup is refused at its first file.
  void unpack(const Fd& input) {
    unpack_parcel(input.get(), staging_, [&](const std::string& name) {
      if (!schemas_.empty()) return;
      if (name != "backup.json") fail(ErrorKind::invalid, "that is not a backup, as `roost backup create` makes one");
      const auto manifest = decode<Manifest>(read_file(staging_ / name));
      schemas_ = schemas_of(manifest, to_.schemas);
      result_.created_at = manifest.created_at;
    });
  }

  void place_files() {
    const auto move = [&](const char* name) {
      if (!fs::exists(staging_ / "home" / name) || fs::exists(to_.home / name)) return false;
      fs::rename(staging_ / "home" / name, to_.home / name);
      return true;
    };
    for (const char* name : state_names) move(name);
    for (const char* name : {"roost.toml", "agents.toml"}) {
      if (move(name)) settings_.push_back(to_.home / name);
    }
    make_private_folders(to_.home / "machines");
    sync_path(to_.home);
  }

  Task<> place_vault(UserId owner) const {
    const auto repository = to_.home / "memory" / owner.str() / "vault.git";
    const auto bundle = Fd::open(staging_ / "vaults" / (owner.str() + ".bundle"), O_RDONLY);
    const auto tip = memory::read_bundle_header(bundle);
    if (!tip) fail(ErrorKind::invalid, "the memory of {} is not a git bundle", owner);
    make_private_folders(repository.parent_path());
    memory::Repository::create(repository);
    const memory::GitCall index{repository, {"index-pack", "--stdin", "--fix-thin"}, bundle.get()};
    co_await memory::run_git(index, staging_);
    memory::Repository(repository).set_tip(*tip);
  }

  /// Those that Roost builds by itself are never collected, and all others once nothing needs them.
  void place_images(const Contents& contents) {
    const auto& store = to_.images;
    const auto place = [&](const image::Digest& blob, bool lasts) {
      const image::Pins pins(store, to_.home / "machines");
      const auto staged = staging_ / "images" / blob.sha256;
      if (store.contains(blob)) return pins.claim(blob, "restore");
      if (!fs::exists(staged)) return;
      const auto scratch = store.scratch();
      const auto file = scratch.path() / "blob";
      std::error_code is_elsewhere;
      fs::rename(staged, file, is_elsewhere);
      if (is_elsewhere) copy_sparse(staged, file);
      lasts ? store.add(file) : pins.add_image(file, "restore");
    };
    if (const auto& kernel = contents.kernel) {
      for (const auto& blob : {kernel->vmlinux, kernel->modules}) place(blob, true);
      if (!store.find_kernel() && store.contains(kernel->vmlinux)) store.publish(*kernel);
    }
    for (const auto& image : contents.images) {
      place(image.root, image.recipe > 0);
      if (!store.find_image(image.name) && store.contains(image.root)) image::name_image(store, image);
    }
    for (const auto& blob : contents.blobs) {
      place(blob, false);
      if (!store.contains(blob)) result_.missing_images.push_back(blob.sha256);
    }
  }

  /// Into the tables as they were, which are then migrated as those of a home would be.
  void load_rows(Transaction& sql, const Contents& contents) {
    store::Database::migrate(sql, schemas_);
    sql.execute("DELETE FROM users");
    for (const auto& table : store::tables_of(schemas_))
      load_table(sql, table, staging_ / "tables" / (table + ".jsonl"));
    store::Database::migrate(sql, to_.schemas);

    settle_machines(sql, contents);
    settle_checkpoints(sql, contents);
    mark_missing(sql, "sessions", "removed", contents.sessions);
    mark_missing(sql, "users", "is_leaving", contents.users);
    session::disown_open_turns(sql);
    for (const auto& [owner, standing] : contents.vaults) {
      sql.execute("UPDATE vaults SET standing = ? WHERE owner_id = ?", standing, owner);
      if (!identity::Users::exists(sql, UserId::parse(owner))) remove_tree(to_.home / "memory" / owner);
    }
    identity::AuditLog::append_act(
        sql, identity::installation(),
        {.type = "server", .decision = "restored", .detail = "from the backup of " + to_string(result_.created_at)});
    sql.query_one(
           "SELECT (SELECT COUNT(*) - 1 FROM users WHERE is_leaving = 0),"
           " (SELECT COUNT(*) FROM sessions WHERE removed = 0), (SELECT COUNT(*) FROM machines)")
        ->read(result_.users, result_.sessions, result_.machines);
  }

  Destination to_;
  fs::path staging_ = to_.home / staging_name;
  std::vector<store::Schema> schemas_;
  std::vector<fs::path> settings_;  ///< Those that came from the backup.
  Restored result_;
};

}  // namespace

Task<Restored> restore_backup(Fd input, Destination destination) {
  Restore restore(std::move(destination));
  co_return co_await restore.run(std::move(input));
}

void require_no_restore(const fs::path& home) {
  if (!fs::exists(home / staging_name)) return;
  fail(ErrorKind::conflict, "a restore into {} was cut short; run `roost backup restore` again", home.string());
}

}  // namespace roost::governance
