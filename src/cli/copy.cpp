#include "cli/copy.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "base/process.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "image/archive.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

/// Not in /tmp by default, which is often RAM.
Fd nameless_file() {
  auto name = (fs::path(server::environment("TMPDIR").value_or("/var/tmp")) / "roost-XXXXXX").string();
  Fd file(check(::mkostemp(name.data(), O_CLOEXEC), "make a temporary file like {}", name));
  ::unlink(name.c_str());
  return file;
}

Fd pack(const fs::path& folder, const std::function<bool(const fs::path&)>& skip) {
  auto tar = nameless_file();
  image::pack_tar(folder, tar.get(), skip);
  ::lseek(tar.get(), 0, SEEK_SET);
  return tar;
}

void require_folder(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail(ErrorKind::invalid, "there is no folder {} to copy", folder.string());
}

std::set<fs::path> ignored_by_git(const fs::path& folder) {
  std::set<fs::path> ignored;
  try {
    const auto listing = run_program({.argv = {"git", "-C", folder, "-c", "core.fsmonitor=false", "ls-files", "-z",
                                               "--others", "--ignored", "--exclude-standard", "--directory"}});
    for (auto& name : split(listing, '\0'))
      ignored.insert(name.ends_with('/') ? name.substr(0, name.size() - 1) : name);
  } catch (const Error& error) {
    // To go on would copy the very files that are kept out of the repository.
    if (fs::exists(folder / ".git"))
      fail(error.kind(), "cannot tell what git ignores in {}: {}", folder.string(), error.what());
  }
  return ignored;
}

/// PATH on this host, or ID:PATH in a machine.
struct Place {
  std::optional<std::string> machine;
  fs::path path;

  explicit Place(const std::string& text) : path(text) {
    const auto colon = text.find(':');
    const bool names_session = text.starts_with(SessionIdKind::prefix) && colon == SessionId::generate().str().size();
    if (!(text.starts_with(MachineIdKind::prefix) || names_session) || colon == std::string::npos) return;
    machine = text.substr(0, colon);
    path = colon + 1 == text.size() ? "." : require_utf8(text.substr(colon + 1));
  }
};

std::string route(const std::string& machine, const char* resource, const fs::path& path, http::Query query) {
  query["path"] = require_utf8(path);
  return http::with_query(fmt::format("/machines/{}/{}", http::escape(machine), resource), query);
}

/// As cp does it: into a folder that exists, under the source's name, unless the source ends in "/.".
fs::path destination(const fs::path& from, const fs::path& to, bool to_is_folder) {
  const auto name = (from.has_filename() ? from : from.parent_path()).filename();
  return (to_is_folder || !to.has_filename()) && name != "." && name != ".." ? to / name : to;
}

Task<> copy_in(fs::path from, std::string machine, fs::path to, http::Query query) {
  if (!fs::exists(from)) fail(ErrorKind::not_found, "there is no {} on this host", from.string());
  bool to_is_folder = false;
  try {
    const auto found = co_await call("GET", route(machine, "files/info", to, query));
    to_is_folder = from_json<wire::FileInfo>(found).type == wire::FileType::folder;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  const auto target = destination(from, to, to_is_folder);
  if (fs::is_directory(from)) {
    co_await put_file(pack_folder(from), route(machine, "archive", target, query));
  } else {
    query["mode"] = fmt::format("{:o}", static_cast<int>(fs::status(from).permissions()) & 0777);
    co_await put_file(Fd::open(from, O_RDONLY), route(machine, "files", target, query));
  }
}

Task<> download(std::string path, const Fd& file) {
  const auto response = co_await request({.target = std::move(path)});
  FileStream sink(file.duplicate());
  co_await copy(*response, sink);
}

Task<> copy_out(std::string machine, fs::path from, fs::path to, http::Query query) {
  const auto source = from_json<wire::FileInfo>(co_await call("GET", route(machine, "files/info", from, query)));
  const auto target = destination(from, to, fs::is_directory(to));
  if (source.type != wire::FileType::folder) {
    co_return co_await download_file(route(machine, "files", from, query), target, source.mode);
  }
  const auto tar = nameless_file();
  co_await download(route(machine, "archive", from, query), tar);
  ::lseek(tar.get(), 0, SEEK_SET);
  fs::create_directories(target);
  image::unpack_tar(tar.get(), target, free_space(target));
}

}  // namespace

Fd pack_folder(const fs::path& folder, const std::function<bool(const fs::path&)>& skip) {
  require_folder(folder);
  return pack(folder, skip);
}

Fd pack_workspace(const fs::path& folder) {
  require_folder(folder);
  if (fs::is_regular_file(folder / ".git")) {
    say("This is a git worktree or submodule, whose history lies elsewhere: git will not work on the copy.");
  }
  auto skipped = ignored_by_git(folder);
  if (!is_remote()) skipped.insert(fs::relative(server::Home::from_environment().root(), folder));
  return pack(folder, [&](const fs::path& name) {
    if (skipped.contains(name)) return true;
    // git does not look into a submodule or a nested repository, which has ignore rules of its own.
    if (fs::is_directory(fs::symlink_status(folder / name)) && fs::exists(folder / name / ".git")) {
      for (const auto& inner : ignored_by_git(folder / name)) skipped.insert(name / inner);
    }
    return false;
  });
}

Task<Json> put_file(const Fd& file, std::string path) {
  FileStream contents(file.duplicate());
  co_return co_await read_json(co_await request({.method = "PUT", .target = std::move(path), .upload = &contents}));
}

Task<> download_file(std::string path, fs::path target, int mode) {
  if (fs::exists(target) && !fs::is_regular_file(target)) co_return co_await download(path, Fd::open(target, O_WRONLY));
  target = fs::weakly_canonical(fs::absolute(target));
  const auto draft = target.parent_path() / (".roost-" + random_name(12));
  const Fd file(
      check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777), "write {}", target.string()));
  try {
    co_await download(path, file);
    fs::rename(draft, target);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

Task<> upload_tar(const Fd& tar, std::string machine, std::string folder) {
  co_await put_file(tar, route(machine, "archive", folder, {}));
}

Task<int> copy_files(const Invocation& invocation) {
  const Place from(invocation.get("FROM"));
  const Place to(invocation.get("TO"));
  const http::Query query{{"user", invocation.find("--user").value_or("user")}};
  if (from.machine && !to.machine) {
    co_await copy_out(co_await find_machine(*from.machine), from.path, to.path, query);
  } else if (to.machine && !from.machine) {
    co_await copy_in(from.path, co_await find_machine(*to.machine), to.path, query);
  } else {
    fail(ErrorKind::invalid, "one of the two must be in a machine, written ID:PATH, and the other on this host");
  }
  print_result(invocation, JsonObject());
  co_return 0;
}

}  // namespace roost::cli
