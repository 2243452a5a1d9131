#include "store/chunks.hpp"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>
#include <zstd.h>

#include <set>

#include "base/digest.hpp"
#include "base/file.hpp"

namespace roost::store {
namespace {

constexpr std::int64_t chunk_size = 1 << 20;
constexpr std::size_t nonce_size = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t tag_size = crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr std::size_t largest_manifest = 256 << 20;

bool is_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

/// The indexes of the chunks that are not all hole.
std::vector<std::int64_t> chunks_of(const Fd& file) {
  std::vector<std::int64_t> indexes;
  for (const auto& extent : extents_of(file)) {
    for (auto index = extent.start / chunk_size; index * chunk_size < extent.end; ++index) {
      if (indexes.empty() || indexes.back() < index) indexes.push_back(index);
    }
  }
  return indexes;
}

/// A few at a time, which hides the bucket's latency.
template <class Item>
Task<> for_each_at_once(const std::vector<Item>& items, std::function<Task<>(const Item&)> work) {
  std::size_t next = 0;
  const auto lane = [&]() -> Task<> {
    while (next < items.size()) co_await work(items[next++]);
  };
  co_await both(both(lane(), lane()), both(lane(), lane()));
}

}  // namespace

struct Chunks::Manifest {
  struct Entry {
    std::int64_t index = 0;
    std::string name;

    BOOST_DESCRIBE_CLASS(Entry, (), (index, name), (), ())
  };

  Bytes size;
  std::vector<Entry> chunks;

  BOOST_DESCRIBE_CLASS(Manifest, (), (size, chunks), (), ())
};

Chunks::Chunks(const Buckets& buckets, const Locker& locker)
    : bucket_(buckets(locker.folder)),
      naming_key_(hmac_sha256(locker.key, "names")),
      sealing_key_(hmac_sha256(locker.key, "contents")) {
  if (::sodium_init() < 0) fail(ErrorKind::internal, "cannot set up libsodium");
}

std::string Chunks::name_of(std::string_view plain) const {
  std::string hash(crypto_generichash_BYTES, '\0');
  crypto_generichash(octets(hash.data()), hash.size(), octets(plain), plain.size(), octets(naming_key_),
                     naming_key_.size());
  return to_hex(hash);
}

std::string Chunks::seal(std::string_view plain, const std::string& name) const {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const auto size = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 3);
  if (ZSTD_isError(size) != 0) fail(ErrorKind::internal, "cannot compress: {}", ZSTD_getErrorName(size));
  auto sealed = random_bytes(nonce_size);
  sealed.resize(nonce_size + size + tag_size);
  crypto_aead_xchacha20poly1305_ietf_encrypt(octets(sealed.data() + nonce_size), nullptr, octets(packed), size,
                                             octets(name), name.size(), nullptr, octets(sealed), octets(sealing_key_));
  return sealed;
}

std::optional<std::string> Chunks::unseal(std::string_view sealed, const std::string& name) const {
  if (sealed.size() < nonce_size + tag_size) return std::nullopt;
  const auto cipher = sealed.substr(nonce_size);
  std::string packed(cipher.size() - tag_size, '\0');
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(octets(packed.data()), nullptr, nullptr, octets(cipher), cipher.size(),
                                                 octets(name), name.size(), octets(sealed), octets(sealing_key_)) != 0)
    return std::nullopt;
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > largest_manifest) return std::nullopt;
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) != size) return std::nullopt;
  return plain;
}

Task<Bytes> Chunks::put(std::string name, std::string_view plain) {
  const auto sealed = co_await offload([&] { return seal(plain, name); });
  co_await put_bytes(*bucket_, name, sealed);
  co_return Bytes{std::ssize(sealed)};
}

Task<std::string> Chunks::get(std::string name) {
  std::string sealed;
  try {
    sealed = co_await get_bytes(*bucket_, name);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    fail(ErrorKind::unavailable, "{} lacks the chunk {}", bucket_->location(), name);
  }
  auto plain = co_await offload([&] { return unseal(sealed, name); });
  if (!plain) {
    fail(ErrorKind::unavailable, "the chunk {}/{} is damaged, or was sealed under another secret.key",
         bucket_->location(), name);
  }
  co_return std::move(*plain);
}

Task<Chunks::Manifest> Chunks::get_manifest(std::string name) {
  const auto text = co_await get(std::move(name));
  co_return co_await offload([&] { return decode<Manifest>(text); });
}

Task<Packed> Chunks::pack(fs::path file) {
  const auto input = Fd::open(file, O_RDONLY);
  std::set<std::string> present;
  for (auto& object : co_await bucket_->list()) present.insert(std::move(object.key));

  Manifest manifest{Bytes{check(::lseek(input.get(), 0, SEEK_END), "measure {}", file.string())}};
  Packed packed{.size = allocated_size(file)};
  const auto indexes = co_await offload([&] { return chunks_of(input); });
  const auto pack_one = [&](const std::int64_t& index) -> Task<> {
    std::string plain(chunk_size, '\0');
    const auto name = co_await offload([&] {
      plain.resize(check(::pread(input.get(), plain.data(), chunk_size, index * chunk_size), "read {}", file.string()));
      return is_zeros(plain) ? std::string() : name_of(plain);
    });
    if (name.empty()) co_return;
    manifest.chunks.push_back({index, name});
    if (present.insert(name).second) packed.sent += co_await put(name, plain);
  };
  co_await for_each_at_once<std::int64_t>(indexes, pack_one);

  std::ranges::sort(manifest.chunks, {}, &Manifest::Entry::index);
  const auto text = encode(manifest);
  packed.manifest = name_of(text);
  if (!present.contains(packed.manifest)) packed.sent += co_await put(packed.manifest, text);
  co_return packed;
}

Task<> Chunks::unpack(std::string manifest, fs::path file) {
  const auto contents = co_await get_manifest(std::move(manifest));
  const auto output = Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC);
  check(::ftruncate(output.get(), contents.size.count), "size {}", file.string());
  const auto unpack_one = [&](const Manifest::Entry& entry) -> Task<> {
    const auto plain = co_await get(entry.name);
    co_await offload([&] { write_sparse(output, entry.index * chunk_size, plain); });
  };
  co_await for_each_at_once<Manifest::Entry>(contents.chunks, unpack_one);
  co_await offload([&] { sync_path(file); });
}

Task<> Chunks::keep_only(std::string manifest) {
  std::set needed{manifest};
  for (auto& entry : (co_await get_manifest(manifest)).chunks) needed.insert(std::move(entry.name));
  auto spent = co_await bucket_->list();
  std::erase_if(spent, [&](const Listing& object) { return needed.contains(object.key); });
  co_await for_each_at_once<Listing>(spent, [&](const Listing& object) { return bucket_->remove(object.key); });
}

}  // namespace roost::store
