#include "session/attachments.hpp"

#include "machine/transfer.hpp"

namespace roost::session {
namespace {

using store::Transaction;

std::string key_of(const SessionId& session, const FileId& id) {
  return fmt::format("sessions/{}/{}", session, id);
}

template <class... Parameters>
std::vector<Attachment> select(Transaction& sql, const std::string& condition, const Parameters&... parameters) {
  std::vector<Attachment> files;
  for (const auto& row : sql.query("SELECT id, name, media_type, size FROM files WHERE " + condition, parameters...)) {
    auto& file = files.emplace_back();
    row.read(file.id, file.name, file.media_type, file.size);
  }
  return files;
}

Attachment load(Transaction& sql, const SessionId& session, const FileId& id) {
  const auto found = select(sql, "session_id = ? AND id = ?", session, id);
  if (found.empty()) fail(ErrorKind::not_found, "the session has no file {}; `roost files {}` lists them", id, session);
  return found.front();
}

std::string unused_name(Transaction& sql, const SessionId& session, const std::string& wanted, const FileId& id) {
  const fs::path name = printable(trim(wanted.substr(wanted.find_last_of("/\\") + 1)), 120);
  if (name.empty() || name == "." || name == "..") return id.str();
  if (!sql.query_one("SELECT 1 FROM files WHERE session_id = ? AND name = ?", session, name.string())) return name;
  return fmt::format("{}-{}{}", name.stem().string(), id.str().substr(2), name.extension().string());
}

}  // namespace

std::string media_type_of(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (bytes.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  if (bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") return "image/webp";
  if (bytes.starts_with("%PDF-")) return "application/pdf";
  return is_utf8(bytes) && bytes.find('\0') == std::string_view::npos ? "text/plain" : "application/octet-stream";
}

Task<Attachment> Attachments::add(SessionId session, FileId id, std::string name, std::string_view bytes) const {
  const auto earlier =
      co_await database_.read([&](Transaction& sql) { return select(sql, "session_id = ? AND id = ?", session, id); });
  if (!earlier.empty()) co_return earlier.front();
  co_await objects_.put(key_of(session, id), bytes);
  co_return co_await database_.write([&](Transaction& sql) {
    sql.execute(
        "INSERT INTO files (id, session_id, owner_id, name, media_type, size, created_at)"
        " SELECT ?, id, owner_id, ?, ?, CAST(? AS BIGINT), CAST(? AS BIGINT) FROM sessions WHERE id = ?"
        " ON CONFLICT DO NOTHING",
        id, unused_name(sql, session, name, id), media_type_of(bytes), bytes.size(), now(), session);
    return load(sql, session, id);
  });
}

Task<std::vector<Attachment>> Attachments::list(SessionId session) const {
  co_return co_await database_.read(
      [&](Transaction& sql) { return select(sql, "session_id = ? ORDER BY created_at, id", session); });
}

Task<Attachment> Attachments::get(SessionId session, FileId id) const {
  co_return co_await database_.read([&](Transaction& sql) { return load(sql, session, id); });
}

Task<std::string> Attachments::read(SessionId session, FileId id) const {
  return objects_.get(key_of(session, id));
}

std::vector<Attachment> Attachments::send(Transaction& sql, const SessionId& session, const std::vector<FileId>& ids) {
  std::vector<Attachment> files;
  for (const auto& id : ids) {
    files.push_back(load(sql, session, id));
    sql.execute("UPDATE files SET delivered_to = '' WHERE session_id = ? AND id = ?", session, id);
  }
  return files;
}

Task<std::vector<std::string>> Attachments::deliver(SessionId session,
                                                    std::shared_ptr<machine::Machine> machine) const {
  const auto place = machine->record().id;
  std::vector<std::string> failures;
  for (const auto& file : co_await database_.read(
           [&](Transaction& sql) { return select(sql, "session_id = ? AND delivered_to <> ?", session, place); })) {
    try {
      const auto bytes = co_await read(session, file.id);
      StringSource source(bytes);
      co_await machine::upload_file(*machine, {{file.path_in_machine()}}, source);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
      failures.push_back(fmt::format("{} could not be copied into the machine: {}", file.name, error.what()));
    }
    co_await database_.write([&](Transaction& sql) {
      sql.execute("UPDATE files SET delivered_to = ? WHERE session_id = ? AND id = ?", place, session, file.id);
    });
  }
  co_return failures;
}

}  // namespace roost::session
