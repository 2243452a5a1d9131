#pragma once

#include "base/async.hpp"
#include "tenant.hpp"

namespace roost::guest {

/// Answers one host connection after another, for as long as the tenant lives.
Task<> serve(Platform& platform, Tenant& tenant);

}  // namespace roost::guest
