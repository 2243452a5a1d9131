#include "governance/backup.hpp"

#include "governance/backup_format.hpp"
#include "governance/table_dump.hpp"
#include "memory/git_program.hpp"

namespace roost::governance {
namespace {

using store::Transaction;

class Backup {
 public:
  Backup(const Services& services, ByteSink& sink) : services_(services), parcel_(sink) {}

  Task<> write(BackupRequest request, std::string version) {
    Manifest manifest{backup_format, std::move(version), now()};
    for (const auto& [folder, steps] : services_.database.schemas()) manifest.schemas[folder] = std::ssize(steps);
    co_await parcel_.add("backup.json", encode(manifest));
    co_await add_tables();
    for (const std::string name : {"secret.key", "authority.pem", "roost.toml", "agents.toml"})
      co_await parcel_.add_file_at("home/" + name, services_.home / name);
    co_await add_sessions();
    co_await add_machines();
    co_await add_checkpoints();
    co_await add_vaults();
    co_await add_images(request.images);
    contents_.users = co_await services_.column<UserId>("SELECT id FROM users WHERE is_leaving = 0");
    co_await parcel_.add("contents.json", encode(contents_));
    co_await parcel_.finish();
  }

 private:
  Task<> add_tables() {
    const ScratchFolder scratch(services_.scratch_folder());
    co_await services_.database.read_apart([&](Transaction& sql) {
      for (const auto& table : store::tables_of(services_.database.schemas()))
        dump_table(sql, table, {}, scratch.path() / (table + ".jsonl"));
      sessions_ = sql.query("SELECT id FROM sessions");
      machines_ = sql.query("SELECT owner_id, id FROM machines");
      checkpoints_ = sql.query("SELECT fields FROM checkpoints WHERE holder NOT IN ('', ?)", machine::for_one_start);
      for (const auto& row : sql.query("SELECT digest FROM volumes")) blobs_.insert(row.get<std::string>(0));
    });
    co_await parcel_.add_folder("tables", scratch.path());
  }

  Task<> add_sessions() {
    for (const auto& row : sessions_) {
      const auto place = "sessions/" + row.get<std::string>(0);
      const ScratchFolder scratch(services_.scratch_folder());
      co_await parcel_.add_folder("home/objects/" + place, co_await services_.objects.gather(place, scratch.path()));
    }
    // A session is marked before any of its objects goes, so one that is not marked now was copied whole.
    contents_.sessions = co_await services_.column<SessionId>("SELECT id FROM sessions WHERE removed = 0");
  }

  Task<> add_machines() {
    for (const auto& row : machines_) {
      const auto id = row.get<MachineId>(1);
      const auto record = co_await add_disks(services_, parcel_, row.get<UserId>(0), id, "home/machines/" + id.str());
      if (!record) continue;
      contents_.machines[id.str()] = {record->backend, record->spec, record->base, record->generation};
      blobs_.insert(record->base.sha256);
    }
  }

  Task<> add_checkpoints() {
    for (const auto& row : checkpoints_) {
      const auto checkpoint = row.get<machine::Checkpoint>(0);
      const ScratchFolder scratch(services_.scratch_folder());
      const auto disk = co_await services_.machines.checkpoints().disk_of(checkpoint, scratch.path());
      if (!co_await parcel_.add_file_at(fmt::format("home/checkpoints/{}/disk", checkpoint.id), disk)) continue;
      contents_.checkpoints.push_back(checkpoint.id);
      blobs_.insert(checkpoint.base.sha256);
    }
  }

  Task<> add_vaults() {
    for (const auto& owner : co_await services_.column<UserId>("SELECT owner_id FROM vaults")) {
      auto& vault = services_.memory.vaults.of(owner).vault;
      const auto& kept = services_.memory.vaults.of(owner).kept;
      if (vault.is_retired()) continue;
      const auto held = co_await vault.lease();
      contents_.vaults[owner.str()] = vault.standing();
      co_await add_bundle(parcel_, vault, fmt::format("vaults/{}.bundle", owner));
      co_await kept.sync();
      co_await parcel_.add_folder(fmt::format("home/memory/{}/kept", owner), kept.folder());
    }
  }

  Task<> add_images(bool with_contents) {
    const auto& store = services_.images;
    contents_.images = co_await offload([&] { return store.images(); });
    contents_.kernel = store.find_kernel();
    for (const auto& image : contents_.images) blobs_.insert(image.root.sha256);
    if (const auto& kernel = contents_.kernel) blobs_.insert({kernel->vmlinux.sha256, kernel->modules.sha256});
    for (const auto& blob : blobs_) {
      contents_.blobs.push_back({blob});
      if (!with_contents) continue;
      if (!store.contains({blob}) && !(co_await services_.machines.needed_blobs()).contains(blob))
        fail(ErrorKind::conflict, "an image or a volume was removed while the backup was made; make it again");
      co_await parcel_.add_file_at("images/" + blob, store.path({blob}));
    }
  }

  const Services& services_;
  ParcelWriter parcel_;
  Contents contents_;
  std::vector<store::Row> sessions_;
  std::vector<store::Row> machines_;
  std::vector<store::Row> checkpoints_;
  std::set<std::string> blobs_;
};

}  // namespace

Task<std::optional<machine::Record>> add_disks(const Services& services, ParcelWriter& parcel, UserId owner,
                                               MachineId id, std::string folder) {
  const auto machine = services.machines.find(owner, id);
  if (!machine) co_return std::nullopt;
  const ScratchFolder scratch(services.scratch_folder());
  const machine::Files copy{scratch.path()};
  std::optional<machine::Record> record;
  try {
    record = co_await machine->copy_disks(copy);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::gone) co_return std::nullopt;
    fail(error.kind(), "machine {} cannot be copied: {}", id, error.what());
  }
  for (const auto& disk : {copy.disk(), copy.memory()}) co_await parcel.add_file_at(folder / disk.filename(), disk);
  co_return record;
}

Task<> add_bundle(ParcelWriter& parcel, memory::Vault& vault, std::string name) {
  const memory::GitCall bundle{vault.repository(), {"bundle", "create", "--quiet", "-", "HEAD", "refs/heads/main"}};
  auto file = co_await memory::run_git(bundle, vault.scratch_folder());
  co_await parcel.add_file(std::move(name), std::move(file));
}

Task<> write_backup(const Services& services, Metering& metering, BackupRequest request, std::string version,
                    ByteSink& sink) {
  co_await services.audit.flush();
  co_await services.ledger.flush();
  co_await metering.flush();
  Backup backup(services, sink);
  co_await backup.write(request, std::move(version));
}

}  // namespace roost::governance
