#include "gateway/session_link.hpp"

#include "base/log.hpp"

namespace roost::gateway {

std::shared_ptr<SessionLink::Known> SessionLink::known(const MachineId& machine) {
  auto& entry = known_[machine];
  if (!entry) entry = std::make_shared<Known>();
  return entry;
}

Task<std::optional<SessionId>> SessionLink::session_of(MachineId machine) {
  // A machine gets its session as it is made, so the answer never changes.
  const auto entry = known(machine);
  if (entry->is_found) co_return entry->session;
  auto turn = co_await entry->finding.lock();
  if (!entry->is_found) {
    entry->session = co_await database_.read([&](store::Transaction& sql) { return hooks_.session_of(sql, machine); });
    entry->is_found = true;
  }
  co_return entry->session;
}

Task<> SessionLink::tell_failure(MachineId machine, std::string type, JsonObject fields, std::string text) {
  try {
    if (!co_await session_of(machine)) co_return;
    auto& told = known(machine)->told;
    std::erase_if(told, [](const auto& entry) { return Clock::now() - entry.second > 1min; });
    if (told.size() >= 10 || !told.emplace(text, Clock::now()).second) co_return;
    fields["text"] = to_json(text);
    co_await database_.write([&](store::Transaction& sql) { hooks_.tell(sql, machine, type, fields); });
  } catch (const Error& error) {
    log::warn("the session of machine {} cannot be told of a failure: {}", machine, error.what());
  }
}

}  // namespace roost::gateway
