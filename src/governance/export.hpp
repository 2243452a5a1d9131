#pragma once

#include "governance/metering.hpp"

namespace roost::governance {

/// All that is one user's, as a parcel of JSON, CSV, Markdown, git and ext4. It holds no secret's value.
Task<> write_export(const Services& services, Metering& metering, UserId user, ByteSink& sink);

}  // namespace roost::governance
