#pragma once

#include "store/database.hpp"

namespace roost::session {

store::Schema schema();

}  // namespace roost::session
