#pragma once

// A conversation in no provider's form, so that its model can change at any step. It is stored: add fields only.

#include "base/json.hpp"

namespace roost::model {

BOOST_DEFINE_ENUM_CLASS(Role, user, assistant)
BOOST_DEFINE_ENUM_CLASS(PartKind, text, thought, file, call, result)

struct Part {
  PartKind kind = PartKind::text;
  std::string text;  ///< For a call, its arguments as the model wrote them.
  std::string id;    ///< Of a call, of the call that a result answers, or of a file.
  std::string name;  ///< Of the tool, or of the file.
  bool is_error = false;
  std::string media_type;
  std::string opaque;  ///< JSON that only the model which gave it gets back, such as a signed thought.
  std::string base64;  ///< A file's contents. They are not stored here.
};
BOOST_DESCRIBE_STRUCT(Part, (), (kind, text, id, name, is_error, media_type, opaque))

struct Message {
  Role role = Role::user;
  std::vector<Part> parts;
  std::string model;        ///< The id of the one that wrote it.
  std::int64_t tokens = 0;  ///< Of the whole conversation up to its end, if the model said.
};
BOOST_DESCRIBE_STRUCT(Message, (), (role, parts, model, tokens))

struct ToolDescription {
  std::string name;
  std::string description;
  Json input_schema;
};

struct Prompt {
  std::string instructions;
  std::vector<ToolDescription> tools;
  std::span<const Message> messages;
};

/// Why the model stopped.
enum class Stop { finished, length, refusal };

struct Reply {
  Message message{Role::assistant};
  Stop stop = Stop::finished;
};

}  // namespace roost::model
