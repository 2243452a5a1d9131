#include "machine/seal.hpp"

#include <sys/stat.h>

namespace roost::machine {
namespace {

/// Hashing the RAM would take seconds. This catches a file that was cut short, replaced or written to.
struct Stamp {
  std::int64_t size = -1;
  std::int64_t modified_ns = 0;

  bool operator==(const Stamp&) const = default;
};
BOOST_DESCRIBE_STRUCT(Stamp, (), (size, modified_ns))

struct Seal : SealTerms {
  Stamp ram;
  Stamp state;
  Stamp disk;
  Stamp memory;
};
BOOST_DESCRIBE_STRUCT(Seal, (SealTerms), (ram, state, disk, memory))

Stamp stamp(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) < 0) return {};
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

}  // namespace

void write_seal(const Files& files, const SealTerms& terms) {
  for (const auto& file : {files.disk(), files.ram(), files.device_state()}) sync_path(file);
  if (fs::exists(files.memory())) sync_path(files.memory());
  write_file_durably(files.seal(), encode(Seal{terms, stamp(files.ram()), stamp(files.device_state()),
                                               stamp(files.disk()), stamp(files.memory())}));
}

std::optional<std::string> check_seal(const Files& files, const SealTerms& terms) {
  const auto text = read_file_if_present(files.seal());
  if (!text) return "it has no seal";
  Seal seal;
  try {
    seal = decode<Seal>(*text);
  } catch (const Error&) {
    return "its seal is damaged";
  }
  if (seal.generation != terms.generation || seal.disk != stamp(files.disk()) || seal.memory != stamp(files.memory()))
    return "it is older than the disk";
  if (seal.ram != stamp(files.ram()) || seal.state != stamp(files.device_state()))
    return "it changed after it was sealed";
  if (seal.platform != terms.platform) return "the VMM, CPU or kernel has changed";
  if (seal.drives != terms.drives) return "the image or a volume has changed";
  return std::nullopt;
}

void break_seal(const Files& files) {
  remove_durably(files.seal());
}

void discard_snapshot(const Files& files) {
  if (fs::exists(files.seal())) break_seal(files);
  fs::remove(files.ram());
  fs::remove(files.device_state());
}

}  // namespace roost::machine
