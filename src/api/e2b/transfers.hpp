#pragma once

// The route /files, by which a sandbox's files are read and written.

#include "api/e2b/sandbox.hpp"
#include "http/server.hpp"

namespace roost::api::e2b {

/// Whether the request's URL was signed with the sandbox's token. Throws `unauthorized` if it was, and has expired.
bool is_signed_for(const Sandbox& sandbox, const http::Request& request);

Task<http::Response> serve_files(Visit visit, http::Request& request);

Labels metadata_of(const wire::FileEntry& entry);

}  // namespace roost::api::e2b
