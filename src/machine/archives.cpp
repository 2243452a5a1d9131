#include "machine/archives.hpp"

namespace roost::machine {

using store::Transaction;

store::Locker Archives::locker_of(const std::string& folder) const {
  return {folder, to_hex(derive_("archive " + folder))};
}

Task<> Archives::open() {
  co_await database_.write([](Transaction& sql) {
    sql.execute(
        "UPDATE archives SET holder = '' WHERE NOT EXISTS (SELECT 1 FROM machines WHERE id = archives.holder)"
        " AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE id = archives.holder)");
  });
}

Task<DiskCopy> Archives::save(Host& host, UserId owner, std::string holder) const {
  const auto folder = co_await database_.write([&](Transaction& sql) {
    if (const auto row = sql.query_one("SELECT folder FROM archives WHERE holder = ?", holder))
      return row->get<std::string>(0);
    // Not named by the holder, since a home that is restored from a backup has the same ids as the original.
    auto made = "disks/" + random_name(20);
    sql.execute("INSERT INTO archives (folder, owner_id, holder) VALUES (?, ?, ?)", made, owner, holder);
    return made;
  });
  const auto packed = co_await host.call(order::Pack{{holder}, locker_of(folder)});
  co_return DiskCopy{folder, packed.manifest, packed.size, packed.sent};
}

Task<> Archives::load(Host& host, std::string holder, DiskCopy copy) const {
  if (const auto spare = host.capacity().spare_disk(); copy.size > spare) {
    fail(ErrorKind::no_space, "the host's disk has {} to spare, and the archived disk needs {}",
         to_string(std::max(spare, Bytes{})), to_string(copy.size));
  }
  co_await host.call(order::Unpack{{std::move(holder)}, locker_of(copy.folder), copy.manifest});
}

Task<> Archives::extract(DiskCopy copy, fs::path file) const {
  store::Chunks chunks(buckets_, locker_of(copy.folder));
  co_await chunks.unpack(copy.manifest, std::move(file));
}

Task<> Archives::trim(DiskCopy copy) const {
  store::Chunks chunks(buckets_, locker_of(copy.folder));
  co_await chunks.keep_only(copy.manifest);
}

void Archives::release(Transaction& sql, const std::string& holder) {
  sql.execute("UPDATE archives SET holder = '' WHERE holder = ?", holder);
}

Task<> Archives::sweep() {
  const auto turn = co_await sweeping_.lock();
  for (const auto& row : co_await database_.read(
           [](Transaction& sql) { return sql.query("SELECT folder FROM archives WHERE holder = ''"); })) {
    const auto folder = row.get<std::string>(0);
    const auto bucket = buckets_(folder);
    co_await bucket->clear();
    co_await database_.write([&](Transaction& sql) { sql.execute("DELETE FROM archives WHERE folder = ?", folder); });
  }
}

}  // namespace roost::machine
