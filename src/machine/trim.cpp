#include "machine/trim.hpp"

#include "base/file.hpp"

namespace roost::machine {
namespace {

constexpr Bytes small_enough = mebibytes(128);

/// The kernel's own image and tables, which it does not count, and free runs too short to report.
constexpr Bytes slack = mebibytes(80);

/// The guest's kernel reports a part of its free pages every two seconds.
constexpr Duration longest_lull = 2500ms;

Task<> shrink(Guest& guest, const Files& files, bool drops_caches) {
  const auto goal = std::min((co_await guest.call(wire::Trim{drops_caches})).used, gibibytes(1 << 20)) + slack;
  auto size = allocated_size(files.ram());
  for (auto shrank_at = Clock::now(); size > goal && Clock::now() - shrank_at < longest_lull;) {
    co_await sleep_for(50ms);
    const auto before = std::exchange(size, allocated_size(files.ram()));
    if (size < before) shrank_at = Clock::now();
  }
}

}  // namespace

Task<> trim_ram(std::shared_ptr<Guest> guest, Files files, bool drops_caches) {
  if (allocated_size(files.ram()) <= small_enough) co_return;
  try {
    co_await within(20s, "trimming its RAM", shrink(*guest, files, drops_caches));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the file only stays larger
  }
}

}  // namespace roost::machine
