// Memory, to and from this host's files.

#include <fcntl.h>

#include "base/file.hpp"
#include "base/process.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/fields.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"
#include "image/archive.hpp"

namespace roost::cli {
namespace {

struct Kept {
  std::string id;
  std::string reason;
  Time time;
  std::vector<std::string> files;
  std::optional<std::string> disk;
};
BOOST_DESCRIBE_STRUCT(Kept, (), (id, reason, time, files, disk))

Fd open_source(const fs::path& source) {
  if (fs::is_directory(source))
    return pack_folder(source, [](const fs::path& path) { return path.filename() == ".git"; });
  if (!fs::is_regular_file(source)) fail(ErrorKind::invalid, "there is no folder or bundle {}", source.string());
  std::string start(16, '\0');
  read_some(Fd::open(source, O_RDONLY).get(), start);
  if (!start.ends_with(" git bundle\n"))
    fail(ErrorKind::invalid, "{} is neither a folder nor a git bundle", source.string());
  return Fd::open(source, O_RDONLY);
}

Task<int> import_notes(const Invocation& invocation) {
  const auto source = open_source(invocation.get("DIR"));
  co_await ensure_server();
  const auto reply = co_await put_file(
      source, invocation.has("--allow-secrets") ? "/memory/import?allow_secrets=true" : "/memory/import");
  for (const auto& path : texts_in(reply, "skipped")) say(printable(path) + " is a symbolic link, and was left out.");
  const auto replaced = items_in(reply, "replaced").size();
  print_result(invocation, reply,
               fmt::format("Imported {} files{}.", count_in(reply, "files").value_or(0),
                           replaced > 0 ? fmt::format("; {} replaced others, which the history keeps", replaced) : ""));
  co_return 0;
}

void require_empty(const fs::path& folder) {
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    fail(ErrorKind::conflict, "{} exists, and is not an empty folder", folder.string());
}

Task<int> export_notes(const Invocation& invocation) {
  const auto folder = fs::absolute(invocation.get("DIR"));
  require_empty(folder);
  const ScratchFolder scratch(fs::temp_directory_path());
  const auto bundle = scratch.path() / "memory.bundle";
  co_await download_file("/memory/export", bundle, 0600);

  // Each note gets its own bytes, whatever the user's settings or a .gitattributes say.
  fs::create_directories(scratch.path() / "template/info");
  write_file(scratch.path() / "template/info/attributes", "* -text -filter -ident -working-tree-encoding\n");
  const Arguments plain{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"};
  run_program(
      {{"git", "clone", "--quiet", "--branch", "main", "--template", scratch.path() / "template", "--", bundle, folder},
       {},
       plain});
  run_program({{"git", "-C", folder, "remote", "remove", "origin"}, {}, plain});
  const std::string commit(trim(run_program({{"git", "-C", folder, "rev-parse", "HEAD"}, {}, plain})));
  print_result(invocation, JsonObject{{"path", to_json(folder.string())}, {"commit", commit}},
               fmt::format("{} is a git repository with all of your memory.", folder.string()));
  co_return 0;
}

Task<int> kept(const Invocation& invocation) {
  if (!invocation.has("ID")) {
    if (invocation.has("--rm")) fail(ErrorKind::invalid, "say which to remove");
    print_list<Kept>(
        invocation, co_await call("GET", "/memory/kept"), {"ID", "WHEN", "HAS", "WHY"}, [](const Kept& one) -> Row {
          return {one.id, age(one.time), one.disk.value_or(printable(join(one.files, ", "), 60)), one.reason};
        });
    co_return 0;
  }
  if (invocation.has("--rm") == invocation.has("DIR"))
    fail(ErrorKind::invalid, "give a folder to put its files in, or --rm");
  const auto path = invocation.path_of("memory/kept");
  if (invocation.has("--rm")) {
    print_result(invocation, co_await call("DELETE", path));
    co_return 0;
  }
  const fs::path folder = invocation.get("DIR");
  require_empty(folder);
  const ScratchFolder scratch(fs::temp_directory_path());
  co_await download_file(path, scratch.path() / "tar", 0600);
  fs::create_directories(folder);
  image::unpack_tar(Fd::open(scratch.path() / "tar", O_RDONLY).get(), folder, gibibytes(1));
  print_result(invocation, JsonObject{{"path", to_json(folder.string())}}, folder.string());
  co_return 0;
}

}  // namespace

void add_transfer_commands(std::vector<Command>& commands) {
  commands.push_back({"memory import",
                      "Add a folder of notes, with their paths and bytes; starts the local server if none runs",
                      {{"DIR", "A folder, such as an Obsidian vault, or a git bundle"},
                       {"--allow-secrets", "Take notes that seem to hold a key or a token"}},
                      import_notes});
  commands.push_back(
      {"memory export", "Write all of it as a plain git repository", {{"DIR", "A new or empty folder"}}, export_notes});
  commands.push_back(
      {"memory kept",
       "List work that was refused or could not be saved, or fetch or remove some",
       {{"[ID]", "From the list"}, {"[DIR]", "A new or empty folder for its files"}, {"--rm", "Remove it"}},
       kept});
}

}  // namespace roost::cli
