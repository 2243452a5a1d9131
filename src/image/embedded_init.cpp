#include "image/embedded_init.hpp"

asm(".pushsection .rodata\n"
    "roost_init_begin: .incbin \"" ROOST_INIT_PATH
    "\"\n"
    "roost_init_end:\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char roost_init_begin[], roost_init_end[];

namespace roost::image {

std::string_view embedded_init() {
  return {roost_init_begin, roost_init_end};
}

}  // namespace roost::image
