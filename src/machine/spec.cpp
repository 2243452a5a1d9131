#include "machine/spec.hpp"

#include <set>

namespace roost::machine {
namespace {

template <class T>
void require_range(std::string_view field, T value, T least, T most) {
  using roost::to_string;
  using std::to_string;
  if (value >= least && value <= most) return;
  fail(ErrorKind::invalid, "{} must be from {} to {}, not {}", field, to_string(least), to_string(most),
       to_string(value));
}

}  // namespace

void Spec::validate() const {
  require_range("cpus", cpus, 1, 64);
  require_range("ram", ram, mebibytes(256), gibibytes(256));
  require_range("disk", disk, mebibytes(64), gibibytes(1024));
  require_range("processes", process_limit(), 32, 30'000);
  if (ram.count % mebibytes(1).count != 0) fail(ErrorKind::invalid, "ram must be a whole number of MiB");
  if (lifetime && !disposable) fail(ErrorKind::invalid, "only a disposable machine has a lifetime");
  if (lifetime) require_range<Duration>("lifetime", *lifetime, 1s, 365 * 24h);
  if (std::ssize(volumes) > wire::volume_drives || std::set(volumes.begin(), volumes.end()).size() < volumes.size()) {
    fail(ErrorKind::invalid, "a machine can have up to {} volumes, each once", wire::volume_drives);
  }
  if (memory_folders.size() > 50 || (memory == MemoryAccess::none && !memory_folders.empty()))
    fail(ErrorKind::invalid, "a machine that has memory can be limited to up to 50 of its folders");
  for (const auto& folder : memory_folders) {
    const auto names = split(folder, '/');
    const auto is_odd = [](const std::string& name) { return name == "." || name == ".." || to_lower(name) == ".git"; };
    if (names.empty() || folder.starts_with('/') || folder != printable(folder, 500) ||
        std::ranges::any_of(names, is_odd))
      fail(ErrorKind::invalid, "a folder of memory looks like entities/projects, not '{}'", printable(folder, 80));
  }
}

int Spec::process_limit() const {
  return processes.value_or(static_cast<int>(std::min<std::int64_t>(ram.count >> 20, 30'000)));
}

std::string Spec::explain(wire::Limit limit) const {
  switch (limit) {
    case wire::Limit::memory:
      return fmt::format(
          "out of memory: a process was killed, since the machine has {} of RAM; --ram gives a new one more",
          to_string(ram));
    case wire::Limit::processes:
      return fmt::format(
          "too many processes: a command that kept forking was killed at the machine's process limit of {}; "
          "--processes gives a new machine more",
          process_limit());
    case wire::Limit::disk:
      return fmt::format("the machine's disk of {} is full; delete some files, or give a new machine more with --disk",
                         to_string(disk));
  }
  return {};
}

}  // namespace roost::machine
