#pragma once

#include "machine/machine.hpp"
#include "store/objects.hpp"

namespace roost::session {

struct Attachment {
  FileId id;
  std::string name;  ///< No other file of its session has it, and it is safe in a path.
  std::string media_type;
  Bytes size;

  std::string path_in_machine() const { return "/home/user/attachments/" + name; }
};
BOOST_DESCRIBE_STRUCT(Attachment, (), (id, name, media_type, size))

inline constexpr Bytes largest_attachment = mebibytes(32);

/// By the bytes, and never by a name: one of four kinds of image, PDF, plain text, or application/octet-stream.
std::string media_type_of(std::string_view bytes);

/// The files that pass between a session and its user, in either direction. They outlive its machines.
class Attachments {
 public:
  Attachments(store::Database& database, const store::ObjectStore& objects) : database_(database), objects_(objects) {}

  /// With an id that it has had before, it gives that file.
  Task<Attachment> add(SessionId session, FileId id, std::string name, std::string_view bytes) const;
  Task<std::vector<Attachment>> list(SessionId session) const;
  Task<Attachment> get(SessionId session, FileId id) const;
  Task<std::string> read(SessionId session, FileId id) const;

  /// For a message that names them. From then on, each machine of the session gets them.
  static std::vector<Attachment> send(store::Transaction& sql, const SessionId& session,
                                      const std::vector<FileId>& ids);

  /// Copies in those that the machine has not had yet. Gives a sentence for each that it could not take.
  Task<std::vector<std::string>> deliver(SessionId session, std::shared_ptr<machine::Machine> machine) const;

 private:
  store::Database& database_;
  const store::ObjectStore& objects_;
};

}  // namespace roost::session
