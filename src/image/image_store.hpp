#pragma once

#include <functional>
#include <optional>

#include "base/async.hpp"
#include "base/file.hpp"
#include "base/json.hpp"

namespace roost::image {

struct Digest {
  std::string sha256;

  bool operator==(const Digest&) const = default;
};
BOOST_DESCRIBE_STRUCT(Digest, (), (sha256))

/// For apt, cargo, go, gosum, npm and pip: the URLs that it fetches from, the main one first.
using Registries = std::map<std::string, std::vector<std::string>>;

/// What an image says of the machines that run it.
struct Config {
  std::map<std::string, std::string> variables;  ///< For every command.
  std::optional<std::string> start;              ///< Runs in the background at each start.
  std::optional<std::string> ready;              ///< A start is done once this succeeds.
  std::optional<std::string> user;               ///< For those two and for builds, like the next.
  std::optional<std::string> directory;
  std::vector<std::string> mirrors;  ///< Where its apt fetches from, if that is not where the default image's does.

  bool operator==(const Config&) const = default;
};
BOOST_DESCRIBE_STRUCT(Config, (), (variables, start, ready, user, directory, mirrors))

/// A root file system, as erofs.
struct Image {
  std::string name;
  Digest root;
  Bytes size;
  int recipe = 0;  ///< For the image that Roost builds: which version of its steps made it.
  Registries registries;
  Config config;
};
BOOST_DESCRIBE_STRUCT(Image, (), (name, root, size, recipe, registries, config))

struct Kernel {
  std::string release;
  Digest vmlinux;
  Digest modules;  ///< A cpio archive of those that init loads.
  int recipe = 0;
};
BOOST_DESCRIBE_STRUCT(Kernel, (), (release, vmlinux, modules, recipe))

/// Files that never change, named by their contents or by what they were made from. Any number of processes can share
/// a store: an entry appears whole, by a rename, and a lock sees that each is made once.
///
///   blobs/SHA256     images, kernels and volumes
///   names/NAME.json  the blobs that a name means now
///   made/KIND-KEY/   what can be made again: templates, blank disks, initramfs files
///
/// All but make() block.
class ImageStore {
 public:
  explicit ImageStore(const fs::path& root) : root_(fs::absolute(root)) {}

  const fs::path& root() const { return root_; }

  /// Throws if the store lacks it.
  fs::path path(const Digest& digest) const;
  bool contains(const Digest& digest) const;

  /// Moves in a file from scratch().
  Digest add(const fs::path& file) const;
  void copy_from(const ImageStore& other, const Digest& digest) const;

  std::optional<Image> find_image(const std::string& name) const;
  std::vector<Image> images() const;
  std::optional<Kernel> find_kernel() const;
  void publish(const Image& image) const;
  void publish(const Kernel& kernel) const;

  ScratchFolder scratch() const { return ScratchFolder(root_ / "scratch"); }
  void remove_abandoned_scratch() const;
  fs::path lock_path(const std::string& name) const;

  /// The folder that `fill` makes from `inputs`. It runs only if no process has made that folder yet.
  using Fill = std::function<Task<>(fs::path folder)>;
  Task<fs::path> make(std::string kind, std::string inputs, Fill fill) const;

  /// Where make() puts that folder, whether or not it has.
  fs::path place_of(const std::string& kind, const std::string& inputs) const;

  /// Removes a folder from make() that turned out to be useless.
  void discard(const fs::path& made) const;

 private:
  fs::path blob_path(const Digest& digest) const;

  fs::path root_;
};

/// Lower-case letters, digits, '.', '_' and '-'; so it is safe in a path. `noun` is for the error.
void check_name(std::string_view name, std::string_view noun);

}  // namespace roost::image
