#include "cli/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/output.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {
namespace {

constexpr Bytes largest_file = mebibytes(32);

struct SessionFile {
  std::string id;
  std::string name;
  std::string media_type;
  Bytes size;
};
BOOST_DESCRIBE_STRUCT(SessionFile, (), (id, name, media_type, size))

Task<int> list(const Invocation& invocation) {
  print_list<SessionFile>(
      invocation, co_await list_all(invocation.path_of("sessions") + "/files"), {"ID", "SIZE", "TYPE", "NAME"},
      [](const SessionFile& one) -> Row { return {one.id, to_string(one.size), one.media_type, one.name}; });
  co_return 0;
}

Task<SessionFile> find_file(const Invocation& invocation) {
  const auto files = co_await list_all(invocation.path_of("sessions") + "/files");
  for (const auto& one : from_json<std::vector<SessionFile>>(files.at("items"))) {
    if (one.id == invocation.get("FILE")) co_return one;
  }
  fail(ErrorKind::not_found, "the session has no file '{}'; `{} files {}` lists them",
       printable(invocation.get("FILE"), 40), own_name(), invocation.get("ID"));
}

/// The agent chose the name, so it may neither lead elsewhere, nor replace a file, nor plant a hidden one like .envrc.
fs::path place_in(const fs::path& folder, const SessionFile& file) {
  const auto name = fs::path(printable(harmless(file.name))).filename().string();
  if (name.empty() || name.starts_with('.'))
    fail(ErrorKind::invalid, "the file is named '{}'; give a PATH to save it as", printable(file.name, 80));
  if (fs::exists(fs::symlink_status(folder / name)))
    fail(ErrorKind::conflict, "{} exists; to replace it, give it as PATH", (folder / name).string());
  return folder / name;
}

Task<int> download(const Invocation& invocation) {
  const auto wanted = invocation.find("PATH").value_or("");
  if (wanted == "-" && invocation.wants_json()) fail(ErrorKind::invalid, "--json and - both fill standard output");
  const auto file = co_await find_file(invocation);
  const auto path = invocation.path_of("sessions") + "/files/" + http::escape(file.id);
  if (wanted == "-") {
    const auto bytes = co_await fetch_bytes(path);
    co_await pass_on(false, ::isatty(STDOUT_FILENO) == 1 ? harmless(bytes) : bytes);
    co_return 0;
  }
  const auto target = wanted.empty() || fs::is_directory(wanted) ? place_in(wanted, file) : fs::path(wanted);
  co_await download_file(path, target, 0666);
  auto result = to_json(file);
  result.as_object()["path"] = to_json(target.string());
  print_result(invocation, result, target.string());
  co_return 0;
}

}  // namespace

Attachment read_attachment(const fs::path& path) {
  const auto file = Fd::open(path, O_RDONLY | O_NONBLOCK);
  if (!fs::is_regular_file(path)) fail(ErrorKind::invalid, "cannot attach {}, which is not a file", path.string());
  if (fs::file_size(path) > static_cast<std::uintmax_t>(largest_file.count)) {
    fail(ErrorKind::too_large, "cannot attach {}, which is over {}; `roost machine cp` takes any size", path.string(),
         to_string(largest_file));
  }
  return {to_utf8(path.filename().string()), read_to_end(file.get())};
}

Task<std::string> upload_attachment(std::string session_path, const Attachment& file) {
  const auto target = http::with_query(session_path + "/files", {{"name", file.name}});
  const auto stored = co_await read_json(co_await request({.method = "POST", .target = target, .body = file.bytes}));
  co_return from_json<SessionFile>(stored).id;
}

Json message_body(const std::string& text, const std::vector<std::string>& file_ids) {
  JsonObject body{{"text", require_utf8(text)}};
  if (!file_ids.empty()) body["files"] = to_json(file_ids);
  return body;
}

void add_file_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The session"};
  commands.push_back({"files", "List the files that a session was given or has handed back", {id}, list});
  commands.push_back({"download",
                      "Save one of a session's files",
                      {id,
                       {"FILE", "Its id, from `roost files`"},
                       {"[PATH]", "Where; - is standard output [its name, here, unless that exists]"}},
                      download});
}

}  // namespace roost::cli
