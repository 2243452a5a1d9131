#include "agent/acp/installer.hpp"

#include <fcntl.h>

#include <fstream>
#include <set>

#include "base/process.hpp"

namespace roost::agent {
namespace {

std::string inputs_of(const Harness& harness) {
  return fmt::format("layout 1; node {}; {}", harness.node, join(harness.packages, " "));
}

/// Unlike run_program(), it can be cancelled.
Task<> run(Arguments argv, fs::path log_file, std::string what) {
  const auto log = Fd::open(log_file, O_WRONLY | O_CREAT | O_TRUNC);
  Child child({std::move(argv), {{1, log.get()}, {2, log.get()}}});
  if (co_await within(30min, what, child.exited()) == 0) co_return;
  fail(ErrorKind::unavailable, "{} failed: {}", what, printable(clip(trim(read_file(log_file)), 1200)));
}

/// By name: where the loader finds each.
std::map<std::string, fs::path> libraries_of(const fs::path& program) {
  std::map<std::string, fs::path> libraries;
  for (const auto& line : split(run_program({.argv = {"ldd", program}}), '\n')) {
    const auto arrow = line.find(" => ");
    if (arrow == std::string::npos) continue;
    libraries[std::string(trim(line.substr(0, arrow)))] = line.substr(arrow + 4, line.rfind(" (") - arrow - 4);
  }
  return libraries;
}

/// A distribution's Node is spread over libraries and files of its own, so it runs nowhere else. Upstream's is one
/// file.
bool is_suitable(const fs::path& node, int least) {
  const std::set<std::string> everywhere{"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"};
  try {
    const auto major = parse_count(trim(run_program({.argv = {node, "-p", "process.versions.node.split('.')[0]"}})));
    return major >= least && std::ranges::all_of(libraries_of(node), [&](const auto& library) {
             return everywhere.contains(library.first.substr(0, library.first.find(".so")));
           });
  } catch (const Error&) {
    return false;
  }
}

/// Gives the paths of `node` and `npm`.
Task<std::pair<fs::path, fs::path>> find_node(int least, fs::path scratch, const Installer::Progress& progress) {
  const auto node = find_program("node");
  const auto npm = find_program("npm");
  if (node && npm && co_await offload([&] { return is_suitable(*node, least); })) co_return std::pair(*node, *npm);

  const auto major = std::max(least, 22);
  const auto micromamba = find_program("micromamba");
  if (!micromamba) {
    fail(ErrorKind::unavailable,
         "this agent needs Node {} or later. Put Node's own build with its npm on the server's $PATH, or micromamba, "
         "with which Roost takes it from conda-forge; then restart the server",
         least);
  }
  co_await progress(fmt::format("installing Node {} from conda-forge, since the host has none that suits", major));
  const auto prefix = scratch / "conda";
  co_await run({*micromamba, "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge",
                fmt::format("nodejs={}", major)},
               scratch / "log", "installing Node");
  co_return std::pair(prefix / "bin/node", prefix / "bin/npm");
}

/// With the libraries that came with it, which it looks for in ../lib.
void copy_node(const fs::path& node, const fs::path& scratch, const fs::path& folder) {
  fs::create_directories(folder / "bin");
  fs::create_directories(folder / "lib");
  fs::copy_file(node, folder / "bin/node");
  for (const auto& [name, path] : libraries_of(node)) {
    if (fs::canonical(path).string().starts_with(fs::canonical(scratch).string()))
      fs::copy_file(path, folder / "lib" / name);
  }
}

void write_wrappers(const fs::path& volume) {
  fs::create_directory(volume / "bin");
  std::error_code has_no_commands;
  for (const auto& entry : fs::directory_iterator(volume / "node_modules/.bin", has_no_commands)) {
    std::string first_line(100, '\0');
    std::ifstream(entry.path()).getline(first_line.data(), std::ssize(first_line));
    const bool is_script = first_line.starts_with("#!") && first_line.find("node") != std::string::npos;
    write_file(volume / "bin" / entry.path().filename(),
               fmt::format("#!/bin/sh\nexec {}\"${{0%/bin/*}}/node_modules/.bin/${{0##*/}}\" \"$@\"\n",
                           is_script ? "\"${0%/bin/*}/node/bin/node\" " : ""),
               0700);
  }
}

}  // namespace

std::optional<image::Digest> Installer::find(const Harness& harness) const {
  const auto made = cache_.place_of("harness", inputs_of(harness));
  const image::Digest digest{read_file_if_present(made / "digest").value_or("")};
  return !digest.sha256.empty() && images_.contains(digest) ? std::optional(digest) : std::nullopt;
}

bool Installer::has(const Harness& harness) const {
  return harness.packages.empty() || find(harness);
}

Task<> Installer::install(UserId owner, std::string agent, const Harness& harness, const Progress& progress) {
  if (harness.packages.empty()) co_return;
  if (!find(harness)) {
    co_await progress(fmt::format("installing {}, which happens once", agent));
    // One whose volume was deleted from the store.
    if (const auto made = cache_.place_of("harness", inputs_of(harness)); !find(harness) && fs::exists(made))
      cache_.discard(made);
    const auto fill = [&](fs::path folder) -> Task<> {
      write_file(folder / "digest", (co_await build(harness, progress)).sha256);
    };
    co_await cache_.make("harness", inputs_of(harness), fill);
  }
  const auto digest = find(harness);
  if (!digest) fail(ErrorKind::unavailable, "the volume of {} has gone from the image store; try again", agent);
  const auto is_current = [&](const image::Volume& one) {
    return one.name == volume_of(agent) && one.digest == *digest;
  };
  if (std::ranges::none_of(co_await volumes_.list(owner), is_current))
    co_await volumes_.assign(owner, volume_of(agent), *digest);
}

Task<image::Digest> Installer::build(const Harness& harness, const Progress& progress) const {
  auto scratch = images_.scratch();
  const auto volume = scratch.path() / "volume";
  fs::create_directory(volume);
  write_file(volume / "package.json", "{}\n");
  const auto [node, npm] = co_await find_node(harness.node, scratch.path(), progress);

  co_await progress("fetching " + join(harness.packages, " and "));
  Arguments argv{node,
                 fs::canonical(npm),
                 "install",
                 "--prefix",
                 volume,
                 "--ignore-scripts",
                 "--no-audit",
                 "--no-fund",
                 "--no-package-lock",
                 "--no-update-notifier",
                 "--loglevel=error",
                 "--"};
  argv.insert(argv.end(), harness.packages.begin(), harness.packages.end());
  co_await run(std::move(argv), scratch.path() / "log", "npm install");

  co_await progress("building its read-only volume");
  co_return co_await offload([&] {
    const auto work = std::move(scratch);
    copy_node(node, work.path(), volume / "node");
    write_wrappers(volume);
    return image::build_volume(images_, volume);
  });
}

}  // namespace roost::agent
