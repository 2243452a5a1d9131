#include "machine/host.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace roost::machine {
namespace {

constexpr Bytes ballast_size = mebibytes(16);

Bytes host_memory(std::string_view key) {
  return {keyed_count(read_file("/proc/meminfo"), key).value_or(0) << 10};
}

Bytes default_ram_limit() {
  const auto total = host_memory("MemTotal:");
  return total - std::max(mebibytes(384), Bytes{total.count / 8});
}

}  // namespace

Task<Json> Host::send(Envelope envelope) {
  fail(ErrorKind::internal, "the order '{}' has nowhere to go", envelope.type);
}

LocalHost::LocalHost(Crew::Parts parts, const Policy& policy)
    : Host("", policy),
      crew_(std::move(parts)),
      ram_limit_(policy.ram_limit > Bytes{} ? policy.ram_limit : default_ram_limit()) {}

Bytes LocalHost::ram_available() const {
  return host_memory("MemAvailable:");
}

std::optional<Bytes> LocalHost::size_of(const std::string& folder, Part part) const {
  const auto file = crew_.path_of(folder, part);
  return ::access(file.c_str(), F_OK) == 0 ? std::optional(allocated_size(file)) : std::nullopt;
}

Task<std::unique_ptr<ByteStream>> LocalHost::connect(Record machine) {
  return crew_.backend_of(machine).connect(crew_.files_of(machine.id.str()));
}

Task<bool> LocalHost::fetch(std::string folder, Part part, fs::path file, Original original) {
  co_return co_await offload([&, own = crew_.path_of(folder, part)] {
    if (!fs::exists(own)) return false;
    if (original == Original::kept || ::rename(own.c_str(), file.c_str()) < 0) copy_sparse(own, file);
    return true;
  });
}

Task<> LocalHost::deliver(std::string folder, Part part, fs::path file) {
  const auto copy = [&](const fs::path& draft) { return offload([&file, draft] { copy_sparse(file, draft); }); };
  co_await crew_.replace(std::move(folder), part, copy);
}

void LocalHost::keep_ballast(bool wanted) {
  if (has_ballast_ == wanted || (wanted && capacity().spare_disk() < Capacity::disk_margin)) return;
  has_ballast_ = wanted;
  const auto file = crew_.folder() / "ballast";
  if (wanted) {
    ::fallocate(Fd::open(file, O_WRONLY | O_CREAT).get(), 0, 0, ballast_size.count);
  } else {
    ::unlink(file.c_str());
  }
}

void LocalHost::drop_ballast_if_full(const fs::path& folder) {
  if (fs::exists(folder) && free_space(folder) < ballast_size) ::unlink((folder / "ballast").c_str());
}

}  // namespace roost::machine
