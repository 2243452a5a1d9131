#include "store/bucket.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"

namespace roost::store {
namespace {

Fd file_in_ram() {
  return Fd(check(::memfd_create("object", MFD_CLOEXEC), "make a file in RAM"));
}

}  // namespace

Task<> Bucket::clear() {
  for (const auto& object : co_await list()) co_await remove(object.key);
}

Task<> put_bytes(Bucket& bucket, std::string key, std::string_view bytes) {
  const auto file = file_in_ram();
  write_all(file.get(), bytes);
  co_await bucket.put(std::move(key), file);
}

Task<std::string> get_bytes(Bucket& bucket, std::string key) {
  const auto file = file_in_ram();
  co_await bucket.get(std::move(key), file);
  ::lseek(file.get(), 0, SEEK_SET);
  co_return read_to_end(file.get());
}

}  // namespace roost::store
