#pragma once

#include "api/routes.hpp"
#include "image/debian.hpp"

namespace roost::server {

/// Where one installation keeps its state.
class Home {
 public:
  /// From ROOST_HOME, XDG_DATA_HOME and ROOST_IMAGES. It touches nothing.
  static Home from_environment();

  const fs::path& root() const { return root_; }
  fs::path settings_file() const { return root_ / "roost.toml"; }
  fs::path agents_file() const { return root_ / "agents.toml"; }
  fs::path database_file() const { return root_ / "roost.db"; }
  fs::path token_file() const { return root_ / "token"; }
  fs::path secret_key_file() const { return root_ / "secret.key"; }
  fs::path authority_file() const { return root_ / "authority.pem"; }
  fs::path log_file() const { return root_ / "server.log"; }
  fs::path lock_file() const { return root_ / "server.lock"; }
  fs::path address_file() const { return root_ / "server.json"; }
  fs::path checkpoints_folder() const { return root_ / "checkpoints"; }
  fs::path machines_folder() const { return root_ / "machines"; }
  fs::path memory_folder() const { return root_ / "memory"; }
  fs::path objects_folder() const { return root_ / "objects"; }

  const image::ImageStore& images() const { return images_; }

  /// For what can be made again: the image store itself, unless that is someone else's and we may only read it.
  image::ImageStore cache() const;

  /// Makes the home, for its owner alone.
  void create() const;

  /// Sees that the default image and the kernel are there. Blocks, for long if it has to build them.
  void prepare_images(const image::Progress& progress) const;

  /// Nothing unless a server holds the lock: after a crash, another program may have the old port.
  std::optional<api::ServerAddress> running_server() const;

  /// Whether any machine has a process, with or without a server.
  bool has_live_machines() const;

 private:
  Home(fs::path root, const fs::path& images) : root_(std::move(root)), images_(images) {}

  fs::path root_;
  image::ImageStore images_;
};

/// A variable that is set and not empty.
std::optional<std::string> environment(const std::string& name);

fs::path own_executable();

}  // namespace roost::server
