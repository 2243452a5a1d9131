#include "project/images/order.hpp"

#include "gateway/policy.hpp"
#include "image/debian.hpp"
#include "machine/command.hpp"
#include "project/images/dockerfile.hpp"
#include "project/images/registry.hpp"

namespace roost::project {
namespace {

constexpr std::string_view standard =
#include "recipes/standard.Dockerfile.inc"
    ;
constexpr std::string_view dev =
#include "recipes/dev.Dockerfile.inc"
    ;
constexpr std::string_view desktop =
#include "recipes/desktop.Dockerfile.inc"
    ;

}  // namespace

std::optional<std::string_view> find_recipe(std::string_view name) {
  if (name == "standard") return standard;
  if (name == "dev") return dev;
  return name == "desktop" ? std::optional(desktop) : std::nullopt;
}

void Order::validate() const {
  image::check_name(name, "an image");
  if (name == image::default_image) fail(ErrorKind::invalid, "the default image is Roost's own; choose another name");
  const std::array sources{dockerfile.has_value(), recipe.has_value(), reference.has_value(), archive};
  if (std::ranges::count(sources, true) != 1)
    fail(ErrorKind::invalid, "give exactly one of dockerfile, recipe, reference and archive");
  if (recipe && !find_recipe(*recipe))
    fail(ErrorKind::invalid, "there is no recipe '{}'; they are standard, dev and desktop", printable(*recipe, 70));
  if ((reference || archive) && (base || !arguments.empty()))
    fail(ErrorKind::invalid, "base and arguments are for a build, and not for an import");
  if (dockerfile) Dockerfile::parse(*dockerfile);
  if (reference) Reference::parse(*reference, registry);
  if (username.has_value() != secret.has_value()) fail(ErrorKind::invalid, "username and secret go together");

  shape().validate();
  machine::validate({.argv = {start.value_or(""), ready.value_or("")}, .environment = arguments});
  if (egress) gateway::parse_level(*egress);
  for (const auto& host : allow) gateway::RuleSpec{.host = host}.normalized();
}

bool Order::needs_archive() const {
  return archive || (dockerfile && Dockerfile::parse(*dockerfile).copies());
}

machine::Spec Order::shape() const {
  return {.image = name, .cpus = cpus, .ram = ram, .disk = disk, .memory = machine::MemoryAccess::none};
}

}  // namespace roost::project
