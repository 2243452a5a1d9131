#include "image/volumes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/process.hpp"
#include "image/archive.hpp"
#include "image/collection.hpp"

namespace roost::image {
namespace {

/// In a machine, root owns a volume, and every user must be able to read it.
void open_to_all(const fs::path& folder) {
  fs::permissions(folder, static_cast<fs::perms>(0755));
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) continue;
    const bool runs = entry.is_directory() || (entry.status().permissions() & fs::perms::owner_exec) != fs::perms::none;
    fs::permissions(entry, static_cast<fs::perms>(runs ? 0755 : 0644));
  }
}

Task<> receive(ByteSource& source, const fs::path& file, Bytes limit) {
  FileStream sink(Fd::open(file, O_WRONLY | O_CREAT));
  std::string buffer(256 << 10, '\0');
  Bytes total;
  while (const auto size = co_await source.read(buffer)) {
    total.count += static_cast<std::int64_t>(size);
    if (total > limit) fail(ErrorKind::too_large, "there is room for a volume of at most {}", to_string(limit));
    co_await sink.write({buffer.data(), size});
  }
}

fs::path write_volume(const fs::path& folder, const ScratchFolder& scratch) {
  open_to_all(folder);
  auto file = scratch.path() / "volume.erofs";
  run_program({.argv = {"mkfs.erofs", "--quiet", "--all-root", "-x-1", "-T0", "-U00000000-0000-4000-8000-000000000000",
                        file, fs::absolute(folder)}});
  return file;
}

}  // namespace

Digest build_volume(const ImageStore& store, const fs::path& folder) {
  return store.add(write_volume(folder, store.scratch()));
}

store::Schema Volumes::schema() {
  return {"image", {R"(
    CREATE TABLE volumes (
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      digest TEXT NOT NULL,
      size BIGINT NOT NULL,
      PRIMARY KEY (owner_id, name));
  )"}};
}

Task<Volume> Volumes::put(UserId owner, std::string name, ByteSource& tar, Bytes limit,
                          std::function<void(const fs::path&)> prepare) {
  check_name(name, "a volume");
  auto scratch = images_.scratch();
  co_await receive(tar, scratch.path() / "tar", limit);
  const Pins pins(images_, home_);
  const auto holder = "volume-" + random_name(12);
  const auto digest = co_await offload([&] {
    const auto work = std::move(scratch);
    const auto folder = work.path() / "files";
    fs::create_directory(folder);
    unpack_tar(Fd::open(work.path() / "tar", O_RDONLY).get(), folder, limit);
    fs::remove(work.path() / "tar");
    if (prepare) prepare(folder);
    return pins.add_image(write_volume(folder, work), holder);
  });
  auto volume = co_await assign(std::move(owner), std::move(name), digest);
  pins.settle(digest, holder);
  co_return volume;
}

Task<Volume> Volumes::assign(UserId owner, std::string name, Digest digest) {
  const Volume volume{name, digest, Bytes{static_cast<std::int64_t>(fs::file_size(images_.path(digest)))}};
  co_await sharing_.share(digest);
  co_await database_.write([&](store::Transaction& sql) {
    sql.execute(
        "INSERT INTO volumes (owner_id, name, digest, size) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (owner_id, name) DO UPDATE SET digest = excluded.digest, size = excluded.size",
        owner, name, volume.digest.sha256, volume.size);
  });
  co_return volume;
}

Task<std::vector<Volume>> Volumes::list(UserId owner) {
  co_return co_await database_.read([&](store::Transaction& sql) {
    std::vector<Volume> volumes;
    for (const auto& row :
         sql.query("SELECT name, digest, size FROM volumes WHERE owner_id = ? ORDER BY name", owner)) {
      auto& volume = volumes.emplace_back();
      row.read(volume.name, volume.digest.sha256, volume.size);
    }
    return volumes;
  });
}

Task<std::vector<Digest>> Volumes::all_digests() {
  co_return co_await database_.read([](store::Transaction& sql) {
    std::vector<Digest> digests;
    for (const auto& row : sql.query("SELECT DISTINCT digest FROM volumes"))
      digests.push_back({row.get<std::string>(0)});
    return digests;
  });
}

Task<std::vector<Volume>> Volumes::resolve(UserId owner, std::vector<std::string> names) {
  std::vector<Volume> volumes;
  if (names.empty()) co_return volumes;
  const auto all = co_await list(std::move(owner));
  for (const auto& name : names) {
    const auto found = std::ranges::find(all, name, &Volume::name);
    if (found == all.end()) {
      fail(ErrorKind::invalid, "there is no volume '{}'; `roost volume add` makes one", printable(name, 70));
    }
    volumes.push_back(*found);
  }
  co_return volumes;
}

}  // namespace roost::image
