#pragma once

// The files that go with a session's messages.

#include <string>
#include <vector>

#include "base/async.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"

namespace roost::cli {

struct Attachment {
  std::string name;
  std::string bytes;
};

Attachment read_attachment(const fs::path& path);

/// Gives its id.
Task<std::string> upload_attachment(std::string session_path, const Attachment& file);

Json message_body(const std::string& text, const std::vector<std::string>& file_ids);

}  // namespace roost::cli
