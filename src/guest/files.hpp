#pragma once

#include "base/stream.hpp"
#include "tenant.hpp"
#include "wire/record.hpp"

namespace roost::guest {

bool is_file_request(const wire::Request& request);

/// Hands the request to a child that runs as the tenant's user, and relays its bytes. Init itself never follows a path
/// that the tenant controls, nor waits on its file systems.
Task<> serve_file_request(const Tenant& tenant, const wire::Request& request, ByteStream& host);

}  // namespace roost::guest
