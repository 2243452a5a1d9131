#include "agent/hosted/edits.hpp"
#include "base/digest.hpp"
#include "machine/transfer.hpp"

namespace roost::agent {
namespace {

std::string path_of(const Use& use) {
  const auto path = use.input["path"].text();
  if (path.empty() || path.find('\0') != std::string::npos) fail(ErrorKind::invalid, "path must name a file");
  return path.starts_with("~/") ? "/home/user" + path.substr(1) : path;
}

Task<std::string> download(const Use& use) {
  const auto path = path_of(use);
  const auto [machine, access] = co_await use.wake();
  const auto source = co_await machine::download_file(*machine, {path});
  co_return co_await read_all(*source, session::largest_attachment);
}

Task<> upload(const Use& use, std::string_view bytes) {
  const auto [machine, access] = co_await use.wake();
  StringSource source(bytes);
  co_await machine::upload_file(*machine, {{path_of(use)}}, source);
}

Task<session::Attachment> keep(const Use& use, std::string_view bytes) {
  return use.services.sessions.attachments().add(use.turn.session().id, use.id<FileId>("f_"), path_of(use), bytes);
}

Task<> make_change(const Use& use, Change change, std::string_view bytes) {
  use.progress() = to_json(change);
  co_await use.journal.flush();
  co_await upload(use, bytes);
}

Task<Result> read_file(const Use& use) {
  const auto bytes = co_await download(use);
  const auto type = session::media_type_of(bytes);
  if (type.starts_with("image/") || type == "application/pdf") {
    co_return Result{.text = fmt::format("It is {}, and follows.", type),
                     .files = {file_part(co_await keep(use, bytes))}};
  }
  if (bytes.find('\0') != std::string::npos)
    fail(ErrorKind::invalid, "it is a binary file, or UTF-16; look at it with the shell");
  co_return Result{page_of(bytes, use.input)};
}

Task<std::optional<std::string>> replaced_text(const Use& use) {
  try {
    co_return co_await download(use);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::too_large) co_return "[a file of over 32M]";
    if (error.kind() != ErrorKind::not_found) throw;
  }
  co_return std::nullopt;
}

Task<Result> write_file(const Use& use) {
  const auto content = use.input["content"].text();
  Change change{.after = sha256(content)};
  try {
    const auto old = co_await download(use);
    change.before = sha256(old);
    change.old_text = clip(old, largest_field);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::too_large) throw;
  }
  if (!is_changed_already(use, change.before)) co_await make_change(use, change, content);
  use.action.diffs.at(0).old_text = from_json<Change>(use.progress()).old_text;
  co_return Result{fmt::format("Wrote {} bytes.", content.size())};
}

Task<Result> edit_file(const Use& use) {
  const auto text = co_await download(use);
  if (is_changed_already(use, sha256(text))) co_return Result{"Edited."};

  const auto edited = edited_text(text, use.input);
  co_await make_change(use, {sha256(text), sha256(edited)}, edited);
  co_return Result{"Edited."};
}

Task<Result> send_file(const Use& use) {
  const auto file = co_await keep(use, co_await download(use));
  use.journal.entries.emplace_back(session::NewEvent{"file", to_json(file)});
  co_return Result{fmt::format("The user now has {}.", file.name)};
}

}  // namespace

std::vector<Tool> file_tools() {
  const Parameter path{"path", "string", "In the machine; a relative one starts at /workspace", true};
  return {
      {.name = "read_file",
       .kind = "read",
       .description = "Reads a text file, or looks at an image or a PDF.",
       .parameters = {path, {"offset", "integer", "The first line, from 1"}, {"limit", "integer", "How many lines"}},
       .run = read_file},
      {.name = "write_file",
       .kind = "edit",
       .description = "Makes or replaces a file, and the folders that it is in.",
       .parameters = {path, {"content", "string", "All of its text", true}},
       .run = write_file,
       .preview = [](Peek input) { return std::vector{diff_of(input, "", "content")}; },
       .replaced = replaced_text},
      {.name = "edit_file",
       .kind = "edit",
       .description = "Replaces one exact piece of a file's text.",
       .parameters = {path,
                      {"old_text", "string", "It must be in the file exactly once", true},
                      {"new_text", "string", "What takes its place", true},
                      {"all", "boolean", "Replace it wherever it is"}},
       .run = edit_file,
       .preview = [](Peek input) { return std::vector{diff_of(input, "old_text", "new_text")}; }},
      {.name = "send_file",
       .kind = "read",
       .description = "Hands a file of up to 32 MiB to the user, who cannot see the machine. It outlives the machine.",
       .parameters = {path},
       .run = send_file}};
}

}  // namespace roost::agent
