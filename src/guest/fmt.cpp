// Debian ships fmt as a shared library only, so the static init compiles the one entry point that it calls.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace roost::guest {

[[gnu::used]] std::string (*keep_vformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace roost::guest
