#include "machine/trim.hpp"

namespace roost::machine {
namespace {

constexpr Bytes small_enough = mebibytes(128);

/// The kernel's own image and tables, which it does not count, and free runs too short to report.
constexpr Bytes slack = mebibytes(80);

/// The guest's kernel reports a part of its free pages every two seconds.
constexpr Duration longest_lull = 2500ms;

Task<Bytes> ram_file_size(Host& host, const MachineId& machine) {
  co_return (co_await host.call(order::Measure{{machine.str()}})).size_of(Part::ram).value_or(Bytes{});
}

Task<> shrink(Guest& guest, Host& host, const MachineId& machine, bool drops_caches) {
  if (co_await ram_file_size(host, machine) <= small_enough) co_return;
  const auto goal = std::min((co_await guest.call(wire::Trim{drops_caches})).used, gibibytes(1 << 20)) + slack;
  auto size = co_await ram_file_size(host, machine);
  for (auto shrank_at = Clock::now(); size > goal && Clock::now() - shrank_at < longest_lull;) {
    co_await sleep_for(50ms);
    const auto before = std::exchange(size, co_await ram_file_size(host, machine));
    if (size < before) shrank_at = Clock::now();
  }
}

}  // namespace

Task<> trim_ram(std::shared_ptr<Guest> guest, Host& host, MachineId machine, bool drops_caches) {
  try {
    co_await within(20s, "trimming its RAM", shrink(*guest, host, machine, drops_caches));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file only stays larger
  }
}

}  // namespace roost::machine
