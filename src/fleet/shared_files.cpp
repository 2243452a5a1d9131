#include "fleet/shared_files.hpp"

#include "base/file.hpp"
#include "identity/cipher.hpp"

namespace roost::fleet {

Task<> SharedFiles::pull(fs::path file) {
  const auto name = file.filename().string();
  const auto found = co_await tables_.run("SELECT sealed FROM fleet_files WHERE name = ?", name);
  if (found.rows.empty()) co_return;
  const auto bytes = identity::decrypt(key_, found.rows[0].get<std::string>(0), name);
  if (!bytes) fail(ErrorKind::conflict, "this server's secret_key is not that of the fleet's other servers");
  if (read_file_if_present(file) != bytes) write_file_durably(file, *bytes);
}

Task<> SharedFiles::insert(fs::path file, std::string on_conflict) {
  const auto name = file.filename().string();
  co_await tables_.run("INSERT INTO fleet_files VALUES (?, ?) ON CONFLICT (name) DO " + on_conflict, name,
                       identity::encrypt(key_, read_file(file), name));
}

Task<> SharedFiles::push(fs::path file) {
  return insert(std::move(file), "UPDATE SET sealed = excluded.sealed");
}

Task<> SharedFiles::agree_on(fs::path file) {
  co_await insert(file, "NOTHING");
  co_await pull(file);
}

}  // namespace roost::fleet
