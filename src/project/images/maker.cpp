#include "project/images/maker.hpp"

#include "base/log.hpp"
#include "image/erofs.hpp"
#include "project/definition.hpp"
#include "project/images/registry.hpp"
#include "project/images/root.hpp"
#include "project/images/steps.hpp"

namespace roost::project {
namespace {

using image::Image;
using image::Tree;

bool could_be_local(const std::string& name) {
  return name.find_first_of("/:@") == std::string::npos;
}

}  // namespace

Maker::Maker(const Services& services, UserId owner, const Order& order, SetupLog& log,
             machine::Machines::Preparation note_machine)
    : services_(services),
      owner_(std::move(owner)),
      order_(order),
      log_(log),
      note_machine_(std::move(note_machine)),
      pins_(services.images, services.machines.folder()),
      scratch_(services.images.scratch()) {}

Maker::~Maker() {
  try {
    for (const auto& digest : claimed_) pins_.settle(digest, holder_);
  } catch (const std::exception& error) {
    log::warn("an image stays claimed until the next start: {}", error.what());
  }
}

Bytes Maker::room(const Services& services) {
  const auto reserve = free_space(services.machines.folder()) - services.machines.capacity().spare_disk();
  return Bytes{std::max<std::int64_t>(0, (free_space(services.images.root()) - reserve).count / 3)};
}

Tree Maker::new_tree() const {
  return {scratch_.path() / "spool", room(services_)};
}

Task<Image> Maker::make(std::optional<fs::path> archive) {
  auto given = new_tree();
  if (archive) {
    co_await offload([&] {
      given.add_archive(*archive, Tree::Whiteouts::keep);
      fs::remove(*archive);
    });
  }
  Image made;
  if (order_.recipe) {
    made = co_await follow_recipe(*order_.recipe, order_.base);
  } else if (order_.reference) {
    made = co_await pull(*order_.reference);
  } else if (order_.dockerfile) {
    const auto file = Dockerfile::parse(*order_.dockerfile);
    made = co_await build(file, co_await find_base(order_.base.value_or(file.base(order_.arguments))), given);
  } else {
    auto root = new_tree();
    made = co_await adopt(root, co_await unpack_layout(given, scratch_.path(), root));
  }
  if (order_.start) made.config.start = order_.start;
  if (order_.start || order_.ready) made.config.ready = order_.ready;
  if (made.config.start == "") made.config.start.reset();
  co_return made;
}

/// A recipe that is built on the way keeps its name, since it is whole, and the next build would need it again.
Task<Image> Maker::find_base(std::string name) {
  if (name == "scratch") fail(ErrorKind::invalid, "a machine needs a shell, so it cannot be built FROM scratch");
  if (const auto found = could_be_local(name) ? services_.images.find_image(name) : std::nullopt) co_return *found;
  if (!find_recipe(name)) co_return co_await pull(name);
  auto made = co_await follow_recipe(name, std::nullopt);
  made.name = name;
  co_await services_.sharing.name(made);
  co_await offload([&] { image::name_image(services_.images, made); });
  co_return made;
}

/// The others stand on `standard`, so with another base that is built first, on it.
Task<Image> Maker::follow_recipe(std::string name, std::optional<std::string> base) {
  const auto file = Dockerfile::parse(find_recipe(name).value());
  const auto usual = file.base({});
  auto below =
      base && find_recipe(usual) ? co_await follow_recipe(usual, base) : co_await find_base(base.value_or(usual));
  below.config.user.reset();
  below.config.directory.reset();
  log_.append(fmt::format("Building the recipe {}\n", name));
  const auto nothing = new_tree();
  co_return co_await build(file, below, nothing);
}

machine::Machines::Preparation Maker::preparation() const {
  return [this](store::Transaction& sql, const machine::Record& machine) {
    note_machine_(sql, machine);
    auto& policies = services_.gateway.policies();
    if (order_.egress) policies.store_level(sql, owner_, machine.id, gateway::parse_level(*order_.egress));
    Terms{.allow = order_.allow, .reaches_private = true}.add_rules(policies, sql, machine);
  };
}

Task<Image> Maker::build(Dockerfile file, Image base, const Tree& context) {
  const auto inherited = base.config;
  base.config = {.mirrors = inherited.mirrors};
  auto record = co_await services_.machines.prepare(owner_, order_.shape(), base);
  // Others will run this image, so not even a stand-in is to be left in it.
  record.outfit.secrets.emplace();
  const auto machine = co_await services_.machines.launch(record, preparation());
  const auto held = machine->hold();

  Steps steps(machine, {file, order_.arguments, context, scratch_.path()}, inherited, log_);
  const auto config = co_await steps.run();
  log_.append("Saving the image\n");
  const auto exported = scratch_.path() / "root.tar";
  co_await steps.export_root(exported, room(services_));
  co_await machine->remove("its image is built");

  auto root = new_tree();
  co_await offload([&, provision = services_.machines.provision()] {
    root.add_archive(exported, Tree::Whiteouts::keep);
    fs::remove(exported);
    depersonalize(root, provision);
  });
  co_return co_await keep(root, config);
}

Task<Image> Maker::pull(std::string reference) {
  const auto parsed = Reference::parse(reference, order_.registry);
  std::optional<Registry::Login> login;
  if (order_.secret) {
    login = {order_.username.value_or(""), services_.secrets.find(owner_, *order_.secret)};
    if (!login->secret) fail(ErrorKind::invalid, "there is no secret '{}'", printable(*order_.secret, 70));
  }
  Registry registry(services_.gateway.outbound(), owner_, parsed, login);
  log_.append(fmt::format("Pulling {} of {} from {}\n", parsed.version, parsed.name, parsed.origin));
  const auto fetch = [&](Descriptor blob, fs::path file) -> Task<> {
    if (blob.size > room(services_))
      fail(ErrorKind::no_space, "this host has no room for a layer of {}", to_string(blob.size));
    if (blob.size > mebibytes(1)) log_.append(fmt::format("{} {}\n", blob.digest.substr(7, 12), to_string(blob.size)));
    co_await registry.fetch(blob, file);
  };
  auto root = new_tree();
  co_return co_await adopt(root, co_await unpack_image(co_await registry.manifest(), fetch, scratch_.path(), root));
}

Task<Image> Maker::adopt(Tree& root, image::Config config) {
  co_await offload([&] {
    furnish(root);
    if (config.directory && root.resolve(*config.directory) == nullptr) root.make_folder(*config.directory);
    config.mirrors = apt_mirrors(root);
  });
  for (const std::string program : {"bash", "git"}) {
    if (root.resolve("/bin/" + program) == nullptr && root.resolve("/usr/bin/" + program) == nullptr)
      log_.append(fmt::format("It has no {}, which tasks need; a Dockerfile or a recipe on top can add it\n", program));
  }
  co_return co_await keep(root, config);
}

Task<Image> Maker::keep(const Tree& root, image::Config config) {
  Image made{.name = order_.name, .config = std::move(config)};
  co_await offload([&] {
    const auto file = scratch_.path() / "root.erofs";
    image::write_erofs(root, file);
    made.size = Bytes{static_cast<std::int64_t>(fs::file_size(file))};
    made.root = pins_.add_image(file, holder_);
    claimed_.push_back(made.root);
    fs::remove(file);
  });
  co_return made;
}

Task<> Maker::try_out(Image image) {
  if (!image.config.start && !image.config.ready) co_return;
  log_.append("Starting it, and waiting until it is ready\n");
  co_await services_.machines.keep_running_state(owner_, order_.shape(), std::move(image), preparation());
}

}  // namespace roost::project
