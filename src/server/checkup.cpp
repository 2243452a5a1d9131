#include "server/checkup.hpp"

#include "base/process.hpp"

namespace roost::server {
namespace {

Check attempt(std::string name, const std::function<std::string()>& test) {
  try {
    return {name, true, test()};
  } catch (const std::exception& error) {
    return {std::move(name), false, error.what()};
  }
}

std::string try_sandbox() {
  try {
    run_program({.argv = {"bwrap", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "true"}});
  } catch (const Error& error) {
    fail(error.kind(),
         "{}. Without root, bubblewrap needs user namespaces, which Ubuntu allows only by an AppArmor profile",
         error.what());
  }
  return "bubblewrap can confine a VMM";
}

std::string check_disk(const Home& home, const Settings& settings) {
  const auto needed = settings.disk_reserve + machine::Spec().ram;
  const auto available = free_space(home.root());
  if (available < needed) {
    fail(ErrorKind::no_space, "{} has {} free, and one machine needs over {}", home.root().string(),
         to_string(available), to_string(needed));
  }
  return fmt::format("{} has {} free", home.root().string(), to_string(available));
}

}  // namespace

Task<Checkup> check_host(Home home, image::Progress progress) {
  Checkup checkup;
  const auto run = [&](std::string name, const std::function<std::string()>& test) {
    return checkup.checks.emplace_back(attempt(std::move(name), test)).ok;
  };
  Settings settings;
  run("settings", [&] {
    settings = load_settings(home.settings_file(), {});
    return fs::exists(home.settings_file()) ? home.settings_file().string()
                                            : "there is no roost.toml, and none is needed";
  });
  run("disk", [&] {
    home.create();
    return check_disk(home, settings);
  });
  run("tools",
      [] { return fmt::format("{}, {}", require_program("mke2fs").string(), require_program("mkfs.erofs").string()); });
  const auto choice = settings.backend_choice();
  if (choice != machine::BackendChoice::container) run("sandbox", try_sandbox);

  const bool has_images = run("images", [&] {
    home.prepare_images(progress);
    return fmt::format("{}, with kernel {}", home.images().root().string(),
                       home.images().find_kernel().value().release);
  });
  if (!has_images) co_return checkup;

  const auto cache = home.cache();
  const auto kvm = co_await machine::probe_kvm(choice, settings.kvm_patience, home.images(), cache);
  run("backend", [&] {
    checkup.isolation = machine::Backends(choice, kvm, home.images(), cache).chosen();
    return checkup.isolation->backend + " can run here";
  });
  co_return checkup;
}

}  // namespace roost::server
