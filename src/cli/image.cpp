#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/image_build.hpp"
#include "cli/output.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

Task<int> bootstrap(const Invocation& invocation) {
  const auto home = server::Home::from_environment();
  home.prepare_images(say);
  const auto image = home.images().find_image(image::default_image);
  const auto kernel = home.images().find_kernel();
  print_result(invocation, JsonObject{{"image", to_json(image)}, {"kernel", to_json(kernel)}},
               fmt::format("The default image and the kernel are in {}", home.images().root().string()));
  co_return 0;
}

Task<int> list_images(const Invocation& invocation) {
  print_list<image::Image>(
      invocation, co_await list_all("/images"), {"NAME", "DIGEST", "SIZE"},
      [](const auto& one) -> Row { return {one.name, one.root.sha256.substr(0, 12), to_string(one.size)}; });
  co_return 0;
}

Task<int> add_volume(const Invocation& invocation) {
  const auto& name = invocation.get("NAME");
  image::check_name(name, "a volume");
  const auto made = co_await put_file(pack_folder(invocation.get("DIR")), "/volumes/" + name);
  print_result(invocation, made, fmt::format("A machine made with --volume {} has it at /opt/roost/{}", name, name));
  co_return 0;
}

Task<int> list_volumes(const Invocation& invocation) {
  print_list<image::Volume>(
      invocation, co_await list_all("/volumes"), {"NAME", "DIGEST", "SIZE"},
      [](const auto& one) -> Row { return {one.name, one.digest.sha256.substr(0, 12), to_string(one.size)}; });
  co_return 0;
}

}  // namespace

void add_image_commands(std::vector<Command>& commands) {
  commands.push_back({"image", "Base images"});
  commands.push_back({"image ls", "List base images", {}, list_images});
  add_image_build_commands(commands);
  commands.push_back(
      {"image bootstrap", "Build the default image and fetch the kernel, if they are missing", {}, bootstrap});
  commands.push_back({"volume", "Folders that machines mount read-only"});
  commands.push_back({"volume add",
                      "Make or replace a volume; a machine gets the new one at its next start",
                      {{"NAME", "It is mounted at /opt/roost/NAME"}, {"DIR", "The folder on this host"}},
                      add_volume});
  commands.push_back({"volume ls", "List volumes", {}, list_volumes});
}

}  // namespace roost::cli
