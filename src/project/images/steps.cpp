#include "project/images/steps.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "machine/command.hpp"
#include "machine/transfer.hpp"

namespace roost::project {
namespace {

constexpr const char* usual_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr const char* parcel = "/.roost-copy.tar";

// These also run where `tar` and the rest are BusyBox's.

constexpr const char* enter_script = R"sh([ -d "$1" ] || { mkdir -p "$1" && chown "$2:$(id -g "$2")" "$1"; })sh";

constexpr const char* unpack_script = R"sh(
  set -e
  keep=$(tar --help 2>&1 | grep -o -e --keep-directory-symlink || true)
  mkdir -p "$1"
  tar -xpf "$2" -C "$1" --numeric-owner $keep
  rm "$2"
)sh";

// GNU's tar exits with 1 for a file that changed meanwhile, as a service's log does.
constexpr const char* export_script = R"sh(
  command -v tar >/dev/null || { echo "an image needs tar to be built on" >&2; exit 1; }
  for name in * .[!.]* ..?*; do
    case $name in dev | proc | run | sys) continue ;; esac
    if [ -e "$name" ] || [ -L "$name" ]; then set -- "$@" "./$name"; fi
  done
  tar --version 2>&1 | grep -q GNU || exec tar -cf - "$@"
  tar -cf - -b 512 --numeric-owner --one-file-system --xattrs --xattrs-include=security.capability \
    --xattrs-include='user.*' --warning=none "$@" || [ $? = 1 ]
)sh";

struct Match {
  fs::path path;
  const image::Node* node;
};

/// As in Docker, a link that is named is followed, and one inside a folder is copied as a link.
std::vector<Match> find_matches(const image::Tree& context, const fs::path& pattern) {
  std::vector<Match> found{{"", &context.root()}};
  for (const auto& part : pattern) {
    if (part.empty() || part == ".") continue;
    for (const auto& [folder, node] : std::exchange(found, {})) {
      for (const auto& [name, child] : node->children) {
        const auto* target = context.resolve(folder / name);
        const bool fits = name == part || ::fnmatch(part.c_str(), name.c_str(), 0) == 0;
        if (fits && target != nullptr) found.push_back({folder / name, target});
      }
    }
  }
  return found;
}

std::vector<Match> find_sources(const image::Tree& context, const std::vector<std::string>& patterns) {
  std::vector<Match> sources;
  for (const auto& pattern : patterns) {
    const auto path = fs::path(pattern).lexically_normal().relative_path();
    if (!path.empty() && *path.begin() == "..")
      fail(ErrorKind::invalid, "{} is outside the build's folder", printable(pattern, 200));
    const auto matches = find_matches(context, path);
    if (matches.empty() && pattern.find_first_of("*?[") == std::string::npos)
      fail(ErrorKind::invalid, "the build's folder has no {}, or .dockerignore hides it", printable(pattern, 200));
    sources.insert(sources.end(), matches.begin(), matches.end());
  }
  if (sources.empty()) fail(ErrorKind::invalid, "nothing in the build's folder matches");
  return sources;
}

mode_t parse_mode(const std::string& text) {
  if (text.empty() || text.size() > 4 || text.find_first_not_of("01234567") != std::string::npos)
    fail(ErrorKind::invalid, "--chmod must be octal, like 755");
  return std::stoi(text, nullptr, 8);
}

}  // namespace

Task<image::Config> Steps::run() {
  const auto& steps = inputs_.file.steps;
  for (int number = 1; const auto& step : steps) {
    log_.append(fmt::format("[{}/{}] {}\n", number++, steps.size(), printable(join(split(step.text, ' '), " "), 110)));
    try {
      co_await take(step);
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with("line ")) throw;
      step.refuse(error.what());
    }
  }
  // It would be wrong for all accounts but one.
  config_.variables.erase("HOME");
  co_return config_;
}

Task<> Steps::take(const Instruction& step) {
  const auto visible = variables();
  switch (step.verb) {
    case Verb::run: co_await execute({step.words, config_.user.value_or("root"), in_directory(""), visible}); break;
    case Verb::copy: co_await copy_in(step); break;
    case Verb::env:
      for (const auto& word : step.words) {
        const auto equals = word.find('=');
        config_.variables[step.expand(word.substr(0, equals), visible)] = step.expand(word.substr(equals + 1), visible);
      }
      machine::validate({.argv = {""}, .environment = config_.variables});
      break;
    case Verb::user: {
      const auto user = step.expand(step.words.at(0), visible);
      config_.user = user.substr(0, user.find(':'));
      break;
    }
    case Verb::workdir: co_await enter(step.expand(step.words.at(0), visible)); break;
    case Verb::arg:
      declare(step, inputs_.arguments, inputs_.file.globals(inputs_.arguments), visible, declared_);
      break;
    case Verb::from: break;
  }
}

Variables Steps::variables() const {
  auto all = config_.variables;
  all.insert(declared_.begin(), declared_.end());
  all.emplace("PATH", usual_path);
  return all;
}

fs::path Steps::in_directory(const std::string& path) const {
  const auto whole = (fs::path(config_.directory.value_or("/")) / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

Task<> Steps::enter(std::string path) {
  config_.directory = in_directory(path);
  co_await execute_as_root(enter_script, {*config_.directory, config_.user.value_or("root")});
}

Task<unsigned> Steps::find_id(std::string table, std::string name) {
  auto id = parse_count(name);
  if (!id) {
    const auto file = co_await machine::download_file(*machine_, {table, "root"});
    for (const auto& line : split(co_await read_all(*file, mebibytes(4)), '\n')) {
      const auto fields = split(replace_all(line, ":", " :"), ':');
      if (!id && fields.size() > 2 && trim(fields[0]) == name) id = parse_count(trim(fields[2]));
    }
  }
  if (!id || *id > 65535) fail(ErrorKind::invalid, "--chown: '{}' is not in {}", printable(name, 60), table);
  co_return static_cast<unsigned>(*id);
}

Task<> Steps::copy_in(const Instruction& step) {
  const auto visible = variables();
  std::vector<std::string> patterns;
  patterns.reserve(step.words.size());
  for (const auto& word : step.words) patterns.push_back(step.expand(word, visible));
  const auto written = patterns.back();
  patterns.pop_back();
  const auto sources = find_sources(inputs_.context, patterns);

  auto target = in_directory(written);
  const bool names_folder = written.ends_with('/') || written.ends_with("/.");
  const bool is_one_file = sources.size() == 1 && !S_ISDIR(sources[0].node->mode) && !names_folder;
  const bool renames = is_one_file && (co_await machine::run_script(machine_, R"(test -d "$1")", {target})).code != 0;
  image::Selection selection;
  for (const auto& [path, node] : sources) {
    if (!S_ISDIR(node->mode)) selection.entries.emplace_back((renames ? target : path).filename(), node);
    for (const auto& [name, child] : node->children) selection.entries.emplace_back(name, child.get());
  }
  if (renames) target = target.parent_path();
  if (const auto flag = step.flags.find("--chmod"); flag != step.flags.end())
    selection.mode = parse_mode(step.expand(flag->second, visible));
  if (const auto flag = step.flags.find("--chown"); flag != step.flags.end()) {
    const auto owner = step.expand(flag->second, visible);
    const auto colon = owner.find(':');
    selection.group = selection.user = co_await find_id("/etc/passwd", owner.substr(0, colon));
    if (colon != std::string::npos) selection.group = co_await find_id("/etc/group", owner.substr(colon + 1));
    co_await execute_as_root(R"([ -d "$1" ] || { mkdir -p "$1" && chown "$2" "$1"; })",
                             {target, fmt::format("{}:{}", selection.user, selection.group)});
  }

  const auto file = inputs_.scratch / "copy.tar";
  co_await offload(
      [&] { pack_selection(inputs_.context, selection, Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC).get()); });
  FileStream packed(Fd::open(file, O_RDONLY));
  fs::remove(file);
  co_await machine::upload_file(*machine_, {{parcel, "root"}}, packed);
  co_await execute_as_root(unpack_script, {target, parcel});
}

Task<> Steps::export_root(fs::path file, Bytes limit) {
  FileStream sink(Fd::open(file, O_WRONLY | O_CREAT | O_EXCL));
  std::string pending;
  auto room = limit.count;
  const auto take = [&](std::string_view bytes) -> Task<> {
    room -= std::ssize(bytes);
    if (room < 0) fail(ErrorKind::no_space, "this host has room for an image of {} at most", to_string(limit));
    pending += bytes;
    if (pending.size() >= (1 << 20)) co_await sink.write(std::exchange(pending, {}));
  };
  co_await execute_as_root(export_script, {}, take);
  co_await sink.write(pending);
}

Task<> Steps::execute_as_root(const char* script, std::vector<std::string> arguments, Taker take) {
  arguments.insert(arguments.begin(), {"sh", "-c", script, "sh"});
  return execute({std::move(arguments), "root", "/", {{"PATH", usual_path}}}, std::move(take));
}

Task<> Steps::execute(wire::CommandSpec spec, Taker take) {
  spec.overflow = wire::Overflow::block;
  spec.environment.emplace("DEBIAN_FRONTEND", "noninteractive");
  auto command = co_await machine::Command::on(machine_, CommandId::generate());
  co_await command.start(spec);
  for (co_await command.follow(0);; co_await command.acknowledge(command.offset())) {
    const auto output = co_await command.read();
    if (const auto* printed = std::get_if<machine::Printed>(&output)) {
      if (take && !printed->is_error) co_await take(printed->bytes);
      if (!take || printed->is_error) log_.append(printed->bytes);
    } else if (const auto* exit = std::get_if<wire::Exit>(&output)) {
      if (exit->limit) fail(ErrorKind::invalid, "{}", machine_->record().spec.explain(*exit->limit));
      if (exit->code != 0) fail(ErrorKind::invalid, "the command exited with {}", exit->code);
      // As in Docker, nothing that a step started runs on into the next.
      co_return co_await command.signal(9);
    }
  }
}

}  // namespace roost::project
