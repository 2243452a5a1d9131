#include "machine/record.hpp"

namespace roost::machine {

std::vector<image::Digest> Record::drives() const {
  auto all = volumes;
  all.push_back(base);
  return all;
}

store::Schema schema() {
  return {"machine",
          {R"(
    CREATE TABLE machines (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      backend TEXT NOT NULL,
      spec TEXT NOT NULL,
      base TEXT NOT NULL,
      created_at BIGINT NOT NULL,
      expires_at BIGINT,
      state TEXT NOT NULL,
      reason TEXT NOT NULL DEFAULT '',
      changed_at BIGINT NOT NULL,
      pausing BIGINT NOT NULL DEFAULT 0,
      generation BIGINT NOT NULL DEFAULT 0,
      boot TEXT,
      volumes TEXT NOT NULL DEFAULT '[]',
      platform TEXT NOT NULL DEFAULT '',
      isolation TEXT,
      epoch BIGINT NOT NULL DEFAULT 0);
  )",
           R"(
    ALTER TABLE machines ADD COLUMN outfit TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE machines ADD COLUMN source TEXT;
    ALTER TABLE machines ADD COLUMN ancestors TEXT NOT NULL DEFAULT '[]';
    CREATE TABLE checkpoints (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      holder TEXT NOT NULL,
      fields TEXT NOT NULL);
    CREATE INDEX checkpoints_by_holder ON checkpoints (holder);
  )",
           R"(
    CREATE TABLE wakes (
      machine_id TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
      generation BIGINT NOT NULL,
      owner_id TEXT NOT NULL,
      time BIGINT NOT NULL,
      wake TEXT NOT NULL,
      PRIMARY KEY (machine_id, generation));
  )",
           R"(
    ALTER TABLE machines ADD COLUMN worker TEXT NOT NULL DEFAULT '';
    ALTER TABLE machines ADD COLUMN disk_copy TEXT;

    -- A folder of the object store, from before its first chunk until after its last. With no holder, it is to go.
    CREATE TABLE archives (
      folder TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      holder TEXT NOT NULL);
    CREATE INDEX archives_by_holder ON archives (holder);
    CREATE INDEX machines_by_source ON machines (source) WHERE source IS NOT NULL;
  )"}};
}

void insert_record(store::Transaction& sql, const Record& record) {
  sql.execute(
      "INSERT INTO machines (id, owner_id, backend, spec, base, created_at, expires_at, state, changed_at, outfit, "
      "source, worker)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      record.id, record.owner, record.backend, record.spec, record.base.sha256, record.created_at, record.expires_at,
      record.state, record.changed_at, record.outfit, record.source, record.worker);
}

void update_record(store::Transaction& sql, const Record& record) {
  const auto changed = sql.execute(
      "UPDATE machines SET state = ?, reason = ?, changed_at = ?, pausing = ?, generation = ?, boot = ?, volumes = ?,"
      " platform = ?, isolation = ?, spec = ?, base = ?, source = ?, ancestors = ?, backend = ?, expires_at = ?,"
      " worker = ?, disk_copy = ? WHERE id = ? AND epoch = ?",
      record.state, record.reason, record.changed_at, record.pausing, record.generation, record.boot, record.volumes,
      record.platform, record.isolation, record.spec, record.base.sha256, record.source, record.ancestors,
      record.backend, record.expires_at, record.worker, record.copy, record.id, record.epoch);
  if (changed == 0) fail(ErrorKind::conflict, "another server has taken over machine {}", record.id);
}

void delete_record(store::Transaction& sql, const Record& record) {
  sql.execute("DELETE FROM machines WHERE id = ? AND epoch = ?", record.id, record.epoch);
}

void record_wake(store::Transaction& sql, const Record& record) {
  if (!record.wake) return;
  sql.execute("DELETE FROM wakes WHERE machine_id = ? AND generation NOT BETWEEN ? AND ?", record.id,
              record.generation - 9, record.generation - 1);
  sql.execute("INSERT INTO wakes (machine_id, generation, owner_id, time, wake) VALUES (?, ?, ?, ?, ?)", record.id,
              record.generation, record.owner, record.changed_at, record.wake);
}

void record_first_byte(store::Transaction& sql, const Record& record) {
  sql.execute("UPDATE wakes SET wake = ? WHERE machine_id = ? AND generation = ?", record.wake, record.id,
              record.generation);
}

std::vector<PastWake> past_wakes(store::Transaction& sql, const MachineId& machine) {
  std::vector<PastWake> wakes;
  for (const auto& row :
       sql.query("SELECT wake, time FROM wakes WHERE machine_id = ? ORDER BY generation DESC", machine))
    wakes.push_back({row.get<Wake>(0), row.get<Time>(1)});
  return wakes;
}

std::vector<Record> claim_records(store::Transaction& sql) {
  std::vector<Record> records;
  for (const auto& row : sql.query(
           "UPDATE machines SET epoch = epoch + 1 RETURNING id, owner_id, backend, spec, base, created_at,"
           " expires_at, state, reason, changed_at, pausing, generation, boot, volumes, platform, isolation, epoch,"
           " outfit, source, ancestors, worker, disk_copy")) {
    auto& one = records.emplace_back();
    row.read(one.id, one.owner, one.backend, one.spec, one.base.sha256, one.created_at, one.expires_at, one.state,
             one.reason, one.changed_at, one.pausing, one.generation, one.boot, one.volumes, one.platform,
             one.isolation, one.epoch, one.outfit, one.source, one.ancestors, one.worker, one.copy);
  }
  return records;
}

}  // namespace roost::machine
