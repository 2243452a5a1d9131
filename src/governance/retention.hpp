#pragma once

#include "governance/services.hpp"

namespace roost::governance {

/// Removes the transcripts, disks and audit records that are past their time, now and then, until it is cancelled.
Task<> enforce_retention(const Services& services);

}  // namespace roost::governance
