#include "cli/image_build.hpp"

#include <fcntl.h>

#include <csignal>

#include "cli/client.hpp"
#include "cli/copy.hpp"
#include "cli/dockerignore.hpp"
#include "cli/line_printer.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"
#include "project/images/builds.hpp"
#include "project/images/dockerfile.hpp"

namespace roost::cli {
namespace {

using project::BuildInfo;
using project::BuildState;

JsonObject order_of(const Invocation& invocation) {
  auto order = invocation.texts({"start", "ready", "ram", "disk", "egress", "registry", "username", "secret"});
  order["name"] = to_json(invocation.get("NAME"));
  order["allow"] = to_json(invocation.all("--allow"));
  if (const auto cpus = invocation.count("--cpus")) order["cpus"] = *cpus;
  return order;
}

Task<> follow(BuildInfo& build) {
  LinePrinter lines(say);
  Reconnection reconnection;
  const auto read = [&]() -> Task<> {
    build = from_json<BuildInfo>(co_await call("GET", fmt::format("/builds/{}?offset={}", build.id, build.offset)));
    reconnection.connected();
  };
  while (build.state == BuildState::running || build.state == BuildState::waiting) {
    co_await reconnection.persist(read);
    lines.add(build.log);
  }
  lines.finish();
}

/// Ctrl-C cancels the build. If the client only goes away, it goes on.
Task<int> see_through(const Invocation& invocation, JsonObject order, std::function<Fd()> make_archive) {
  co_await ensure_server();
  auto build = from_json<BuildInfo>(co_await call("POST", "/builds", order));
  const auto path = fmt::format("/builds/{}", build.id);
  SignalWatcher interrupts({SIGINT});
  bool has_begun = false;
  const auto run = [&]() -> Task<> {
    if (build.state == BuildState::waiting) co_await put_file(make_archive(), path + "/archive");
    has_begun = true;
    co_await follow(build);
  };
  const auto until_interrupted = [&]() -> Task<> {
    co_await interrupts.next();
    has_begun = false;
    fail(ErrorKind::conflict, "the build was cancelled");
  };
  const auto cancel_unless_begun = [&]() -> Task<> {
    if (!has_begun) co_await call("DELETE", path);
  };
  co_await finally(race(run(), until_interrupted()), cancel_unless_begun());
  if (!build.image) fail(ErrorKind::unavailable, "{} was not made: {}", build.name, build.error.value_or(""));
  print_result(
      invocation, to_json(build.image),
      fmt::format("{0} is ready, with {1}: roost run --image {0} TASK", build.name, to_string(build.image->size)));
  co_return 0;
}

/// What it fails to hide goes into an image that every user can read.
DockerIgnore ignore_for(const fs::path& folder, fs::path dockerfile) {
  const auto file = fs::exists(dockerfile.concat(".dockerignore")) ? dockerfile : folder / ".dockerignore";
  const auto text = read_file_if_present(file).value_or("");
  if (text.find('\0') != std::string::npos) fail(ErrorKind::invalid, "{} is not text in UTF-8", file.string());
  return DockerIgnore(text);
}

Fd pack_context(const fs::path& folder, const fs::path& dockerfile) {
  const auto ignore = ignore_for(folder, dockerfile);
  return pack_folder(folder, [&](const fs::path& name) {
    return ignore.hides(name, fs::is_directory(fs::symlink_status(folder / name)));
  });
}

Task<int> build(const Invocation& invocation) {
  auto order = order_of(invocation);
  if (const auto base = invocation.find("--base")) order["base"] = to_json(*base);
  auto& arguments = order["arguments"].emplace_object();
  for (const auto& pair : invocation.all("--arg")) {
    const auto equals = require_utf8(pair).find('=');
    if (equals == std::string::npos) fail(ErrorKind::invalid, "--arg takes NAME=VALUE, not '{}'", printable(pair, 40));
    arguments[pair.substr(0, equals)] = pair.substr(equals + 1);
  }

  const bool has_own = invocation.has("DIR") || invocation.has("--file");
  const fs::path folder = invocation.find("DIR").value_or(".");
  const fs::path file = invocation.find("--file").value_or(folder / "Dockerfile");
  if (has_own && invocation.has("--recipe")) fail(ErrorKind::invalid, "give a recipe or a Dockerfile, not both");
  if (invocation.has("--recipe") || (!has_own && project::find_recipe(invocation.get("NAME")))) {
    order["recipe"] = to_json(invocation.find("--recipe").value_or(invocation.get("NAME")));
  } else {
    const auto text = read_file(file);
    project::Dockerfile::parse(text);
    order["dockerfile"] = to_json(text);
  }
  co_return co_await see_through(invocation, order, [&] { return pack_context(folder, file); });
}

Task<int> import_image(const Invocation& invocation) {
  auto order = order_of(invocation);
  const auto& source = invocation.get("SOURCE");
  std::error_code unreadable;
  const bool is_file = fs::exists(source, unreadable) || source.starts_with('/') || source.starts_with('.') ||
                       source.ends_with(".tar") || source.ends_with(".gz");
  Fd archive;
  if (is_file) {
    archive = fs::is_directory(source) ? pack_folder(source) : Fd::open(source, O_RDONLY);
    order["archive"] = true;
  } else {
    order["reference"] = to_json(source);
  }
  co_return co_await see_through(invocation, order, [&] { return std::move(archive); });
}

void print_collected(const Invocation& invocation, const Json& reply) {
  const auto gone = from_json<image::Collected>(reply);
  print_result(invocation, reply,
               fmt::format("Freed {}: {} images and {} templates", to_string(gone.size), gone.images, gone.templates));
}

Task<int> remove(const Invocation& invocation) {
  print_collected(invocation, co_await call("DELETE", invocation.path_of("images", "NAME")));
  co_return 0;
}

Task<int> prune(const Invocation& invocation) {
  print_collected(invocation, co_await call("POST", "/images/prune"));
  co_return 0;
}

std::vector<Option> with_shared_options(std::vector<Option> options) {
  options.insert(options.end(), {{"--start COMMAND", "Runs in the background at each start; its running state is kept"},
                                 {"--ready COMMAND", "A start is done once this succeeds"},
                                 {"--cpus N", "Of the machine that builds, and of the kept state [2]"},
                                 {"--ram SIZE", "[1G]"},
                                 {"--disk SIZE", "[20G]"},
                                 {"--allow HOST...", "Let the build reach this host"},
                                 {"--egress LEVEL", "What else it reaches: none, packages or public [your own level]"},
                                 {"--registry HOST", "For an image's name that has no host"},
                                 {"--username NAME", "At the registry"},
                                 {"--secret NAME", "The secret that is the registry's password"}});
  return options;
}

}  // namespace

void add_image_build_commands(std::vector<Command>& commands) {
  commands.push_back({"image build", "Build an image from a Dockerfile or a recipe, in a machine",
                      with_shared_options({{"NAME", "The image; standard, dev and desktop alone mean those recipes"},
                                           {"[DIR]", "The folder that COPY reads [.]"},
                                           {"--file FILE", "[DIR/Dockerfile]"},
                                           {"--recipe NAME", "standard, dev or desktop"},
                                           {"--base IMAGE", "Build on this, and not on what FROM names"},
                                           {"--arg NAME=VALUE...", "Set an ARG"}}),
                      build});
  commands.push_back({"image import", "Make an image from an OCI archive or a registry's",
                      with_shared_options({{"NAME", "The image"}, {"SOURCE", "A file, a folder, or HOST/NAME:TAG"}}),
                      import_image});
  commands.push_back({"image rm", "Remove an image; its machines go on", {{"NAME", "The image"}}, remove});
  commands.push_back({"image prune", "Remove now the images and templates that nothing needs", {}, prune});
}

}  // namespace roost::cli
