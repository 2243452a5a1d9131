#include "project/scripts.hpp"

#include "machine/command.hpp"

namespace roost::project {
namespace {

constexpr std::size_t most_kept = 256 << 10;

// .git/roost-locks lists the lock files that the setup ran for, and is there until the workspace is handed over.

// The lock is for an earlier run that outlived its server.
constexpr const char* setup_script = R"sh(
  exec 2>&1 9<.
  flock 9
  script=$1
  shift
  locks=$(git ls-files --stage -- "$@" 2>/dev/null)
  bash -e -o pipefail -c -- "$script" setup 9<&- || exit
  [ $# = 0 ] || [ ! -d .git ] || printf %s "$locks" >.git/roost-locks
)sh";

constexpr const char* check_script = R"sh(
  [ ! -e .git/roost-locks ] || [ "$(git ls-files --stage -- "$@")" = "$(cat .git/roost-locks)" ]
)sh";

// A stash and not a reset, since the user may have edited a file meanwhile.
constexpr const char* hand_over_script = R"sh(
  [ -e .git/roost-locks ] || exit 0
  git diff --quiet HEAD || git stash push --quiet --message "What the project's setup changed"
  mkdir -p .git/info
  git -c core.quotePath=false ls-files --others --exclude-standard --directory --no-empty-directory |
    sed 's/[][*?\\ ]/\\&/g; s|^|/|' >>.git/info/exclude
  rm .git/roost-locks
)sh";

constexpr const char* start_script = R"sh(exec bash -c -- "$1" start >~/start.log 2>&1)sh";

std::vector<std::string> lock_files(const Definition& definition) {
  std::vector<std::string> patterns;
  if (!definition.repo) return patterns;
  for (const char* name :
       {"*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl", "pylock*.toml",
        "npm-shrinkwrap.json", "*requirements*.txt", "requirements/*.txt", "go.sum", "pom.xml", "Package.resolved"}) {
    patterns.push_back(fmt::format(":(glob)**/{}", name));
  }
  for (const auto& path : definition.watch) patterns.push_back("./" + path);
  return patterns;
}

/// As a file from Windows has it, bash would take the mark and each carriage return for part of a command.
std::string as_unix(const std::string& script) {
  return replace_all(script.substr(script.starts_with("\xEF\xBB\xBF") ? 3 : 0), "\r\n", "\n");
}

}  // namespace

void SetupLog::append(std::string_view bytes) {
  bytes_ += bytes;
  const auto excess = bytes_.size() - std::min(bytes_.size(), most_kept);
  bytes_.erase(0, excess);
  dropped_ += static_cast<std::int64_t>(excess);
}

std::string_view SetupLog::since(std::int64_t offset) const {
  return std::string_view(bytes_).substr(std::clamp<std::int64_t>(offset - dropped_, 0, std::ssize(bytes_)));
}

std::string SetupLog::last_lines() const {
  auto lines = split(since(size() - 3000), '\n');
  lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 20));
  for (auto& line : lines) line = printable(line);
  return join(lines, "\n");
}

Task<> run_setup(std::shared_ptr<machine::Machine> machine, Definition definition, SetupLog& log) {
  wire::CommandSpec spec{.argv = {"sh", "-c", setup_script, "sh", as_unix(definition.setup)},
                         .environment = {{"GIT_TERMINAL_PROMPT", "0"}, {"DEBIAN_FRONTEND", "noninteractive"}},
                         .overflow = wire::Overflow::block,
                         .ends_in_copies = true};
  std::ranges::move(lock_files(definition), std::back_inserter(spec.argv));
  auto command = co_await machine::Command::on(machine, CommandId::generate());
  std::optional<wire::Exit> exit;
  const auto run = [&]() -> Task<> {
    co_await command.start(spec);
    for (co_await command.follow(0); !exit; co_await command.acknowledge(command.offset())) {
      const auto output = co_await command.read();
      if (const auto* printed = std::get_if<machine::Printed>(&output)) log.append(printed->bytes);
      if (const auto* end = std::get_if<wire::Exit>(&output)) exit = *end;
    }
  };
  const auto end_if_cancelled = [&]() -> Task<> {
    try {
      if (!exit && machine->link()) co_await within(5s, "ending the setup", command.signal(9));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has gone with its machine
    }
  };
  co_await finally(run(), end_if_cancelled());
  const auto end = exit.value_or(wire::Exit{});
  if (end.limit) fail(ErrorKind::unavailable, "{}", machine->record().spec.explain(*end.limit));
  if (end.code != 0) fail(ErrorKind::unavailable, "its script exited with {}", end.code);
  co_await command.sync();
}

Task<bool> is_set_up(std::shared_ptr<machine::Machine> machine, Definition definition) {
  co_return (co_await machine::run_script(std::move(machine), check_script, lock_files(definition))).code == 0;
}

Task<> hand_over(std::shared_ptr<machine::Machine> machine) {
  co_await machine::run_script(std::move(machine), hand_over_script, {});
}

Task<> run_start(std::shared_ptr<machine::Machine> machine, machine::Access access, std::string script) {
  // Init starts each id once.
  const auto id = CommandId::parse("c_000000000000");
  const wire::Start start{
      id,
      {.argv = {"sh", "-c", start_script, "sh", as_unix(script)}, .environment = machine->environment(access.boot)}};
  co_await access.guest->call(start);
}

}  // namespace roost::project
