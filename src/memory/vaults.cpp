#include "memory/vaults.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"

namespace roost::memory {
namespace {

std::string folder_of(const UserId& owner) {
  return "memory/" + owner.str();
}

Kept kept_of(const Vaults::Parts& parts, const UserId& owner) {
  const auto folder = parts.folder / owner.str() / "kept";
  if (!parts.storage.is_shared) return {folder, nullptr};
  const auto place = "kept/" + owner.str();
  return {folder, std::make_unique<KeptCopy>(folder, std::bind_front(&Storage::open, &parts.storage),
                                             store::Locker{place, to_hex(parts.secrets.derive(place))})};
}

Task<> save_last(Vaults::Shelf& shelf) {
  try {
    if (shelf.vault.is_open()) co_await within(10s, "saving memory", shelf.depot.save(Depot::Form::full));
  } catch (const Error& error) {
    log::warn("{}", error.what());
  }
}

}  // namespace

std::unique_ptr<store::Bucket> Storage::open(const std::string& below) const {
  return s3 ? store::open_s3_bucket(*s3, below) : store::open_folder_bucket(folder, below);
}

Vaults::Shelf::Shelf(Vaults& all, const UserId& owner)
    : vault({all.parts_.folder / owner.str(), owner, all.parts_.database, all.parts_.secrets, all.parts_.quota,
             [this](const fs::path& repository) { return depot.restore(repository); },
             [&all, owner] {
               for (const auto& listener : all.listeners_) listener(owner);
             },
             [this, &all]() -> Task<> {
               if (all.parts_.storage.is_shared) co_await depot.confirm();
             },
             [this, &all](const fs::path& repository, std::int64_t epoch) -> Task<> {
               if (all.parts_.storage.is_shared) co_await depot.stage_epoch(repository, epoch);
             }}),
      kept(kept_of(all.parts_, owner)),
      depot(vault, kept, all.parts_.storage.open(folder_of(owner)), all.parts_.storage.is_shared) {}

Task<> Vaults::open() {
  make_private_folders(parts_.storage.usual_folder);
  for (const auto& row : co_await parts_.database.read(
           [](store::Transaction& sql) { return sql.query("SELECT owner_id, standing FROM vaults"); })) {
    // In a fleet the store has all already, and a vault is fetched at its first use.
    if (!parts_.storage.is_shared || row.get<Standing>(1).must_purge) of(row.get<UserId>(0));
  }
}

Task<> Vaults::save_all() {
  if (!fs::exists(parts_.folder)) co_return;
  for (const auto& entry : std::vector<fs::path>(fs::directory_iterator(parts_.folder), {})) {
    const auto shelf = [&]() -> Shelf& { return of(UserId::parse(entry.filename().string())); };
    if (fs::exists(entry / "vault.git")) co_await shelf().depot.save(Depot::Form::full);
    if (fs::exists(entry / "kept")) co_await shelf().kept.sync();
  }
}

void Vaults::drop_copies(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  for (const auto& owner : std::vector<fs::path>(fs::directory_iterator(folder), {})) fs::remove_all(owner);
}

Task<> Vaults::close(bool saves) {
  co_await savers_.close();
  Scope last;
  for (const auto& [owner, shelf] : shelves_) {
    if (saves) last.spawn(save_last(*shelf));
  }
  co_await last.join();
}

Vaults::Shelf& Vaults::of(const UserId& owner) {
  auto& shelf = shelves_[owner];
  if (shelf) return *shelf;
  shelf = std::make_unique<Shelf>(*this, owner);
  savers_.spawn(keep_saving(*shelf));
  return *shelf;
}

Task<> Vaults::erase(UserId owner) {
  // The shelf stays, empty, since others may still refer to it.
  auto& shelf = of(owner);
  co_await shelf.vault.retire();
  co_await shelf.depot.erase();
  co_await shelf.kept.erase_copy();
  co_await offload([&] {
    // Kept work may have been on its way here.
    fs::remove_all(shelf.vault.folder());
    if (!parts_.storage.s3) fs::remove_all(parts_.storage.folder / folder_of(owner));
    fs::remove_all(parts_.storage.usual_folder / folder_of(owner));
  });
}

Task<> Vaults::keep_saving(Shelf& shelf) {
  const auto& storage = parts_.storage;
  const auto former = storage.usual_folder / folder_of(shelf.vault.owner());
  std::error_code is_missing;
  const bool has_moved = storage.s3 || !fs::equivalent(storage.folder, storage.usual_folder, is_missing);
  // Or it would keep what is later forgotten.
  const auto tidy = [&]() -> Task<> {
    while (has_moved && fs::exists(former) && !shelf.depot.has_saved()) co_await sleep_for(200ms);
    if (has_moved) co_await offload([&] { remove_tree(former); });
  };
  co_await both(shelf.depot.run(), tidy());
}

Task<http::AwsCredentials> Vaults::credentials_for(UserId owner) const {
  if (!parts_.storage.s3) fail(ErrorKind::conflict, "the object store is a folder, and not S3");
  return store::credentials_for(*parts_.storage.s3, folder_of(owner));
}

}  // namespace roost::memory
