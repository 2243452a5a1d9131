#pragma once

#include <string_view>

namespace roost::image {

/// The executable roost-init, which travels inside this one.
std::string_view embedded_init();

}  // namespace roost::image
