#pragma once

#include "base/json.hpp"

namespace roost::api {

struct PreviewSettings {};

}  // namespace roost::api
