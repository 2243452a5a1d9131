#include "fleet/leases.hpp"

namespace roost::fleet {
namespace {

const std::string columns = "name, holder, address, epoch, former_epoch, expires_at > clock_timestamp(), is_draining";
const std::string term_end = "clock_timestamp() + ? * INTERVAL '1 millisecond'";

Lease lease_in(const store::Row& row) {
  Lease one;
  row.read(one.name, one.holder, one.address, one.epoch, one.former_epoch, one.is_live, one.is_draining);
  return one;
}

std::optional<Lease> first_in(const store::Result& result) {
  return result.rows.empty() ? std::nullopt : std::optional(lease_in(result.rows[0]));
}

}  // namespace

Task<std::optional<Lease>> Leases::take(std::string name, std::string holder, std::string address, Duration time) {
  const auto statement = fmt::format(
      "INSERT INTO fleet_leases AS old (name, holder, address, epoch, expires_at)"
      " VALUES (?, ?, ?, nextval('fleet_epochs'), {})"
      " ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, address = excluded.address,"
      " epoch = nextval('fleet_epochs'), former_epoch = old.epoch, expires_at = excluded.expires_at,"
      " is_revoked = FALSE"
      " WHERE old.expires_at <= clock_timestamp() OR old.holder = excluded.holder RETURNING {}",
      term_end, columns);
  co_return first_in(co_await tables_.run(statement, name, holder, address, time.count()));
}

Task<bool> Leases::renew(std::string name, Epoch epoch, Duration time) {
  const auto statement = "UPDATE fleet_leases SET expires_at = " + term_end +
                         " WHERE name = ? AND epoch = ? AND expires_at > clock_timestamp() AND NOT is_revoked";
  co_return (co_await tables_.run(statement, time.count(), name, epoch)).changed == 1;
}

Task<> Leases::end(std::string name, Epoch epoch) {
  co_await tables_.run("UPDATE fleet_leases SET expires_at = clock_timestamp() WHERE name = ? AND epoch = ?", name,
                       epoch);
}

Task<> Leases::revoke(std::string name, Epoch epoch) {
  co_await tables_.run("UPDATE fleet_leases SET is_revoked = TRUE WHERE name = ? AND epoch = ?", name, epoch);
}

Task<> Leases::remove(std::string name, Epoch epoch) {
  co_await tables_.run("DELETE FROM fleet_leases WHERE name = ? AND epoch = ?", name, epoch);
}

Task<bool> Leases::set_draining(std::string name, bool is_draining) {
  co_return (co_await tables_.run("UPDATE fleet_leases SET is_draining = ? WHERE name = ?", is_draining, name))
          .changed == 1;
}

Task<std::optional<Lease>> Leases::find(std::string name) {
  co_return first_in(co_await tables_.run("SELECT " + columns + " FROM fleet_leases WHERE name = ?", name));
}

Task<std::vector<Lease>> Leases::of_workers() {
  const auto found =
      co_await tables_.run("SELECT " + columns + " FROM fleet_leases WHERE name <> ?", std::string(leader_lease));
  std::vector<Lease> leases;
  std::ranges::transform(found.rows, std::back_inserter(leases), lease_in);
  co_return leases;
}

store::Fence Leases::fence(Epoch epoch, Duration patience) {
  const auto holds = [epoch](store::Connection& connection) {
    const std::array<store::Value, 2> values{leader_lease, epoch};
    return !connection.run("SELECT 1 FROM fleet_leases WHERE name = ? AND epoch = ?", values).rows.empty();
  };
  return {holds, patience};
}

}  // namespace roost::fleet
