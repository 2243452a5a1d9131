#include <fcntl.h>
#include <unistd.h>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fleet.hpp"
#include "cli/output.hpp"
#include "server/database.hpp"

namespace roost::cli {
namespace {

Task<> download(std::string path, Json body, Fd file) {
  const http::ClientRequest post{
      .method = "POST", .target = std::move(path), .body = body.is_null() ? "" : json_text(body)};
  const auto response = co_await request(post);
  FileStream sink(std::move(file));
  try {
    co_await copy(*response, sink);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) throw;
    fail(ErrorKind::unavailable, "the server broke it off, and its log says why: {}", error.what());
  }
}

Task<int> create(const Invocation& invocation) {
  co_await save_parcel(invocation, "/backups", JsonObject{{"images", !invocation.has("--without-images")}});
  for (const auto& worker : co_await workers_if_any()) {
    if (worker.state != machine::Standing::lost) continue;
    say(fmt::format("The worker {} is lost. Of its {} machines, the backup has only the last copy, if there was one.",
                    worker.name, worker.machines));
  }
  co_return 0;
}

Task<int> restore(const Invocation& invocation) {
  if (is_remote()) fail(ErrorKind::invalid, "a restore runs on the server's own host, with no ROOST_URL");
  const auto& name = invocation.get("FILE");
  const auto home = server::Home::from_environment();
  const auto restored =
      co_await server::restore_home(home, name == "-" ? Fd(::dup(STDIN_FILENO)) : Fd::open(name, O_RDONLY));
  print_result(invocation, to_json(restored),
               fmt::format("{} has the backup of {}: users {}, sessions {}, machines {}. `{} up` starts it.",
                           home.root().string(), to_string(restored.created_at), restored.users, restored.sessions,
                           restored.machines, own_name()));
  if (!restored.missing_images.empty()) {
    say(
        fmt::format("{} of its images are not in {}, and machines that need one cannot start. Set ROOST_IMAGES to the "
                    "store that has them.",
                    restored.missing_images.size(), home.images().root().string()));
  }
  co_return 0;
}

}  // namespace

Task<int> save_parcel(const Invocation& invocation, std::string path, Json body) {
  if (invocation.get("FILE") == "-") {
    if (::isatty(STDOUT_FILENO) == 1)
      fail(ErrorKind::invalid, "an archive is not for a terminal; name a file, or pipe it");
    co_await download(std::move(path), std::move(body), Fd(::dup(STDOUT_FILENO)));
    co_return 0;
  }
  const auto file = fs::absolute(invocation.get("FILE"));
  if (fs::exists(file) && !fs::is_regular_file(file)) fail(ErrorKind::invalid, "{} is not a plain file", file.string());
  const auto draft = fs::path(file).concat(".partial");
  ::unlink(draft.c_str());
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) { ::unlink(draft.c_str()); });
  co_await download(std::move(path), std::move(body), Fd::open(draft, O_WRONLY | O_CREAT | O_EXCL));
  sync_path(draft);
  check(::rename(draft.c_str(), file.c_str()), "replace {}", file.string());
  sync_path(file.parent_path());
  const Bytes size{static_cast<std::int64_t>(fs::file_size(file))};
  print_result(invocation, JsonObject{{"path", to_json(file.string())}, {"size", size.count}},
               fmt::format("Wrote {}, of {}.", file.string(), to_string(size)));
  co_return 0;
}

void add_backup_commands(std::vector<Command>& commands) {
  commands.push_back({"backup", "Copies of all that this server has"});
  commands.push_back({"backup create",
                      "Make a backup while the server runs; it holds the key to all secrets",
                      {{"FILE", "A .tar.zst to write, or - for standard output"},
                       {"--without-images", "Leave out base images, volumes and the kernel"}},
                      create});
  commands.push_back({"backup restore",
                      "Fill an empty home from a backup",
                      {{"FILE", "The backup, or - for standard input"}},
                      restore});
}

}  // namespace roost::cli
