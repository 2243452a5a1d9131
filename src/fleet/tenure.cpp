#include "fleet/tenure.hpp"

#include <fcntl.h>

#include <ctime>

#include "base/file.hpp"

namespace roost::fleet {
namespace {

const std::string& this_boot() {
  static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id")));
  return id;
}

}  // namespace

Duration uptime() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000);
}

Tenure Tenure::read(const fs::path& file) {
  const auto words = split(trim(read_file_if_present(file).value_or("")), ' ');
  if (words.size() != 3 || words[2] != this_boot()) return {};
  return {parse_count(words[0]).value_or(0), Duration(parse_count(words[1]).value_or(0))};
}

void Tenure::write(const fs::path& file) const {
  write_all(Fd::open(file, O_WRONLY | O_CREAT).get(),
            fmt::format("{:>18} {:>18} {}\n", epoch, deadline.count(), this_boot()));
}

}  // namespace roost::fleet
