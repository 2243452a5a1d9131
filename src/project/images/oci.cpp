#include "project/images/oci.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/digest.hpp"

namespace roost::project {
namespace {

constexpr Bytes largest_document = mebibytes(4);
constexpr std::size_t most_layers = 256;
constexpr int deepest_index = 4;

struct Platform {
  std::string os = "linux";
  std::string architecture = "amd64";

  std::string str() const { return printable(os + "/" + architecture, 60); }
  bool is_ours() const { return str() == Platform().str(); }
};
BOOST_DESCRIBE_STRUCT(Platform, (), (os, architecture))

struct Link {
  std::string digest;
  std::int64_t size = 0;
  std::optional<Platform> platform;
};
BOOST_DESCRIBE_STRUCT(Link, (), (digest, size, platform))

/// Or an index.
struct Manifest {
  std::optional<std::vector<Link>> manifests;
  std::optional<Link> config;
  std::optional<std::vector<Link>> layers;
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (manifests, config, layers))

// NOLINTBEGIN(readability-identifier-naming): the format's own
struct Execution {
  std::optional<std::vector<std::string>> Env;
  std::optional<std::string> User;
  std::optional<std::string> WorkingDir;
};
BOOST_DESCRIBE_STRUCT(Execution, (), (Env, User, WorkingDir))

struct SavedImage {
  std::string Config;
  std::vector<std::string> Layers;
};
BOOST_DESCRIBE_STRUCT(SavedImage, (), (Config, Layers))
// NOLINTEND(readability-identifier-naming)

struct Settings : Platform {
  std::optional<Execution> config;
};
BOOST_DESCRIBE_STRUCT(Settings, (Platform), (config))

template <class Document>
Document read_document(std::string_view text, std::string_view what) {
  try {
    return decode<Document>(text);
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "the image's {} is damaged: {}", what, error.what());
  }
}

image::Config config_of(std::string_view text) {
  const auto settings = read_document<Settings>(text, "configuration");
  if (!settings.is_ours()) fail(ErrorKind::invalid, "the image is for {}, and not for linux/amd64", settings.str());
  const auto execution = settings.config.value_or(Execution());
  image::Config config;
  for (const auto& line : execution.Env.value_or(std::vector<std::string>())) {
    const auto equals = line.find('=');
    if (equals == 0 || equals == std::string::npos || line.find('\0') != std::string::npos) continue;
    config.variables[line.substr(0, equals)] = line.substr(equals + 1);
  }
  // It would be wrong for all accounts but one.
  config.variables.erase("HOME");
  if (const auto user = execution.User.value_or(""); !user.empty()) config.user = user.substr(0, user.find(':'));
  if (execution.WorkingDir.value_or("").starts_with('/')) config.directory = execution.WorkingDir;
  return config;
}

const Link& choose(const std::vector<Link>& links) {
  std::vector<std::string> offered;
  for (const auto& link : links) {
    if (!link.platform || link.platform->is_ours()) return link;
    offered.push_back(link.platform->str());
  }
  fail(ErrorKind::invalid, "the image has nothing for linux/amd64, only for: {}", printable(join(offered, ", "), 300));
}

class Blobs {
 public:
  Blobs(BlobFetcher fetch, const fs::path& scratch) : fetch_(std::move(fetch)), file_(scratch / "blob") {}

  /// The file lasts until the next call.
  Task<fs::path> get(Link link, bool is_manifest = false) {
    const auto hex = link.digest.substr(link.digest.find(':') + 1);
    if (!link.digest.starts_with("sha256:") || hex.size() != 64 ||
        hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
      fail(ErrorKind::invalid, "the image names a part '{}', which is no SHA-256 digest", printable(link.digest, 80));
    }
    fs::remove(file_);
    co_await fetch_({link.digest, Bytes{link.size}, is_manifest}, file_);
    if (co_await offload([&] { return sha256_of_file(file_); }) != hex)
      fail(ErrorKind::invalid, "the image's part {} is damaged: it has another digest", link.digest);
    co_return file_;
  }

  Task<std::string> text_of(Link link, bool is_manifest = false) {
    if (link.size > largest_document.count) fail(ErrorKind::too_large, "the image's description is larger than 4 MiB");
    co_return read_file(co_await get(link, is_manifest));
  }

 private:
  BlobFetcher fetch_;
  fs::path file_;
};

const image::Node& file_in(const image::Tree& layout, const std::string& path) {
  const auto* node = layout.resolve(path);
  if (node != nullptr && S_ISREG(node->mode)) return *node;
  fail(ErrorKind::invalid, "the archive lacks the file {}, or has a link there that leads out", printable(path, 200));
}

void copy_out(const image::Tree& layout, const image::Node& node, const fs::path& file) {
  layout.copy_out(node, Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC).get());
}

void require_few(std::size_t layers) {
  if (layers > most_layers) fail(ErrorKind::too_large, "the image has more than {} layers", most_layers);
}

}  // namespace

Task<image::Config> unpack_image(std::string manifest, BlobFetcher fetch, fs::path scratch, image::Tree& root) {
  Blobs blobs(std::move(fetch), scratch);
  auto found = read_document<Manifest>(manifest, "manifest");
  for (int depth = 0; found.manifests && depth < deepest_index; ++depth) {
    found = read_document<Manifest>(co_await blobs.text_of(choose(*found.manifests), true), "manifest");
  }
  if (!found.config || !found.layers) fail(ErrorKind::invalid, "the manifest is not that of an OCI or Docker image");
  require_few(found.layers->size());
  const auto config = config_of(co_await blobs.text_of(*found.config));
  for (const auto& layer : *found.layers) {
    const auto file = co_await blobs.get(layer);
    co_await offload([&] { root.add_archive(file, image::Tree::Whiteouts::apply); });
  }
  co_return config;
}

Task<image::Config> unpack_layout(const image::Tree& layout, fs::path scratch, image::Tree& root) {
  if (const auto index = layout.read("index.json")) {
    const auto fetch = [&](Descriptor blob, fs::path file) -> Task<> {
      const auto& node = file_in(layout, "blobs/" + replace_all(blob.digest, ":", "/"));
      if (node.size != blob.size.count)
        fail(ErrorKind::invalid, "the image's part {} is damaged: it has another size", blob.digest);
      co_await offload([&] { copy_out(layout, node, file); });
    };
    co_return co_await unpack_image(*index, fetch, scratch, root);
  }

  const auto list = layout.read("manifest.json");
  if (!list) fail(ErrorKind::invalid, "the archive has no index.json; make one with `docker save` or `skopeo copy`");
  const auto saved = read_document<std::vector<SavedImage>>(*list, "manifest");
  if (saved.empty()) fail(ErrorKind::invalid, "the archive holds no image");
  require_few(saved[0].Layers.size());
  const auto config = config_of(layout.read(saved[0].Config).value_or(""));
  for (const auto& layer : saved[0].Layers) {
    co_await offload([&] {
      copy_out(layout, file_in(layout, layer), scratch / "blob");
      root.add_archive(scratch / "blob", image::Tree::Whiteouts::apply);
    });
  }
  co_return config;
}

}  // namespace roost::project
