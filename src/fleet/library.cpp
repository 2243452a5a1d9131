#include "fleet/library.hpp"

#include "base/log.hpp"
#include "image/collection.hpp"

namespace roost::fleet {
namespace {

using store::Transaction;

/// What was just shared may be about to get its row.
constexpr Duration grace = 10min;

}  // namespace

store::Locker Library::locker_of(const std::string& digest) const {
  return {"images/" + digest.substr(0, 32), to_hex(parts_.derive("image " + digest))};
}

GetBlob Library::order_for(const image::Digest& blob) const {
  return {blob, locker_of(blob.sha256), blobs_.at(blob.sha256).manifest.value()};
}

Task<> Library::open(bool has_own) {
  std::vector<image::Digest> in_use;
  co_await parts_.database.read([&](Transaction& sql) {
    for (const auto& row : sql.query("SELECT digest, manifest FROM fleet_blobs"))
      blobs_[row.get<std::string>(0)].manifest = row.get<std::optional<std::string>>(1);
    for (const auto& row : sql.query("SELECT name, image FROM fleet_images"))
      names_[row.get<std::string>(0)] = row.get<image::Image>(1);
    if (!has_own) return;
    for (const auto& row : sql.query("SELECT digest FROM volumes UNION SELECT base FROM machines"))
      in_use.push_back({row.get<std::string>(0)});
  });
  for (const auto& blob : in_use) {
    if (parts_.images.contains(blob)) co_await share(blob);
  }
  // The default image is each release's own.
  for (const auto& image : parts_.images.images()) {
    if (image.recipe > 0 || names_.contains(image.name)) continue;
    if (has_own) co_await name(image);
    if (!has_own) image::remove_name(parts_.images, image.name);
  }
  co_await fetch_missing();
}

Task<> Library::fetch_missing() {
  for (const auto& [digest, shared] : blobs_) {
    try {
      if (shared.manifest && !parts_.images.contains({digest}))
        co_await fetch_blob(parts_.buckets, order_for({digest}), parts_.images, parts_.home);
    } catch (const Error& error) {
      log::warn("this server lacks the image or volume {}: {}", digest, error.what());
    }
  }
  for (const auto& [name, image] : names_) {
    if (parts_.images.contains(image.root)) image::name_image(parts_.images, image);
  }
}

Task<> Library::share(image::Digest blob) {
  const auto& digest = blob.sha256;
  const auto is_there = [&] {
    auto& shared = blobs_[digest];
    shared.used_at = Clock::now();
    return shared.manifest.has_value();
  };
  if (is_there()) co_return;
  const auto turn = co_await turn_.lock();
  if (is_there()) co_return;
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("INSERT INTO fleet_blobs (digest) VALUES (?) ON CONFLICT DO NOTHING", digest);
  });
  store::Chunks chunks(parts_.buckets, locker_of(digest));
  const auto packed = co_await chunks.pack(parts_.images.path(blob));
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE fleet_blobs SET manifest = ? WHERE digest = ?", packed.manifest, digest);
    sql.after_commit([&] { blobs_[digest] = {packed.manifest, Clock::now()}; });
  });
}

Task<> Library::name(image::Image image) {
  co_await share(image.root);
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("INSERT INTO fleet_images VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET image = excluded.image",
                image.name, image);
    sql.after_commit([&] { names_[image.name] = image; });
  });
}

Task<> Library::remove_name(std::string name) {
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("DELETE FROM fleet_images WHERE name = ?", name);
    sql.after_commit([&] { names_.erase(name); });
  });
}

Task<> Library::keep_only(std::set<std::string> needed) {
  const auto turn = co_await turn_.lock();
  for (const auto& [name, image] : names_) needed.insert(image.root.sha256);
  for (const auto& image : parts_.images.images()) needed.insert(image.root.sha256);
  std::vector<std::string> spent;
  for (auto& [digest, shared] : blobs_) {
    if (needed.contains(digest) || (shared.used_at && Clock::now() - *shared.used_at < grace)) continue;
    shared.manifest.reset();
    spent.push_back(digest);
  }
  for (const auto& digest : spent) {
    const auto write = [&](const char* statement) {
      return parts_.database.write([statement, &digest](Transaction& sql) { sql.execute(statement, digest); });
    };
    const auto bucket = parts_.buckets(locker_of(digest).folder);
    co_await write("UPDATE fleet_blobs SET manifest = NULL WHERE digest = ?");
    co_await bucket->clear();
    co_await write("DELETE FROM fleet_blobs WHERE digest = ?");
    blobs_.erase(digest);
  }
}

}  // namespace roost::fleet
