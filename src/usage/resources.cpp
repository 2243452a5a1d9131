#include "usage/resources.hpp"

#include <cmath>

#include "identity/audit.hpp"
#include "identity/users.hpp"

namespace roost::usage {
namespace {

using store::Transaction;

constexpr double seconds_an_hour = 3600;
constexpr double seconds_a_month = 30 * 24 * seconds_an_hour;

double in_gibibytes(Bytes bytes) {
  return static_cast<double>(bytes.count) / static_cast<double>(gibibytes(1).count);
}

}  // namespace

Task<> Resources::open() {
  const auto row = co_await database_.read([](Transaction& sql) { return sql.query_one("SELECT rates FROM rates"); });
  if (row) rates_ = row->get<Rates>(0);
}

Task<> Resources::set_rates(UserId administrator, Rates rates) {
  for_each_field<Rates>([&](std::string_view name, auto field) {
    if (rates.*field < 0 || rates.*field > 10'000) fail(ErrorKind::invalid, "{} must be from 0 to 10000 dollars", name);
  });
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM rates");
    sql.execute("INSERT INTO rates (owner_id, rates) VALUES (?, ?)", identity::installation(), rates);
    identity::AuditLog::append_act(sql, administrator, {.type = "price", .decision = "set", .detail = encode(rates)});
    sql.after_commit([&] { rates_ = rates; });
  });
}

Resources::Use& Resources::pending_for(const Payer& payer) {
  return pending_[{payer.owner, day_of(now()), payer.session.value_or(SessionId()).str()}];
}

void Resources::charge(const Payer& payer, double dollars) {
  auto& cost = pending_for(payer).cost;
  const auto before = std::llround(cost);
  cost += dollars * 1e9;
  gate_.add_cost(payer.owner, std::llround(cost) - before);
}

void Resources::add_time(const Payer& payer, const Footprint& footprint, std::chrono::duration<double> time) {
  const double seconds = time.count();
  const double cpu_cost = footprint.cpus * seconds * rates_.cpu_hour / seconds_an_hour;
  const double ram_cost = in_gibibytes(footprint.ram) * seconds * rates_.ram_gib_hour / seconds_an_hour;
  const double disk_cost = in_gibibytes(footprint.disk) * seconds * rates_.disk_gib_month / seconds_a_month;
  const double awake_cost = (footprint.is_running ? cpu_cost : 0) + (footprint.takes_ram ? ram_cost : 0);

  auto& use = pending_for(payer);
  if (footprint.cpus > 0) (footprint.is_running ? use.running_ms : use.asleep_ms) += seconds * 1000;
  if (footprint.is_running) use.cpu_ms += footprint.cpus * seconds * 1000;
  if (footprint.takes_ram) use.ram_mib_seconds += in_gibibytes(footprint.ram) * 1024 * seconds;
  use.disk_mib_seconds += in_gibibytes(footprint.disk) * 1024 * seconds;
  use.saved += (cpu_cost + ram_cost - awake_cost) * 1e9;
  charge(payer, awake_cost + disk_cost);
}

void Resources::add_traffic(const Payer& payer, Bytes sent, Bytes received) {
  auto& use = pending_for(payer);
  use.sent += static_cast<double>(sent.count);
  use.received += static_cast<double>(received.count);
  charge(payer, in_gibibytes(sent) * rates_.egress_gib);
}

Task<> Resources::flush() {
  static const auto statement = [] {
    std::vector<std::string> columns;
    std::vector<std::string> sums;
    for_each_field<Use>([&](std::string_view name, auto /*field*/) {
      columns.emplace_back(name);
      sums.push_back(fmt::format("{0} = resource_use.{0} + excluded.{0}", name));
    });
    return fmt::format(
        "INSERT INTO resource_use (owner_id, day, session_id, {}) VALUES (?, ?, ?, {})"
        " ON CONFLICT (owner_id, day, session_id) DO UPDATE SET {}",
        join(columns, ", "), join(std::vector<std::string>(columns.size(), "?"), ", "), join(sums, ", "));
  }();
  const auto turn = co_await flushing_.lock();
  if (pending_.empty()) co_return;
  auto batch = std::exchange(pending_, {});
  const std::shared_ptr<void> put_back(nullptr, [&](void* /*nothing*/) {
    for (const auto& [key, use] : batch)
      for_each_field<Use>([&](std::string_view /*name*/, auto field) { pending_[key].*field += use.*field; });
  });
  co_await database_.write([&](Transaction& sql) {
    for (const auto& [key, use] : batch) {
      const auto& [owner, day, session] = key;
      std::vector<store::Value> values{owner.str(), day, session};
      for_each_field<Use>(
          [&](std::string_view /*name*/, auto field) { values.emplace_back(std::int64_t{std::llround(use.*field)}); });
      if (identity::Users::exists(sql, owner)) sql.execute_with(statement, values);
    }
    sql.after_commit([&] { batch.clear(); });
  });
}

}  // namespace roost::usage
