#include "memory/git_program.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/id.hpp"
#include "base/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t most_in_an_increment = 2000;
constexpr Bytes largest_increment = mebibytes(32);

Fd rewound(Fd file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace

Fd nameless_file(const fs::path& folder) {
  const auto path = folder / random_name(16);
  auto file = Fd::open(path, O_RDWR | O_CREAT | O_EXCL);
  fs::remove(path);
  return file;
}

Task<Fd> run_git(GitCall call, fs::path scratch) {
  auto output = nameless_file(scratch);
  auto errors = nameless_file(scratch);
  Program program{{"git"}, {{1, output.get()}, {2, errors.get()}}, std::move(call.environment)};
  program.argv.insert(program.argv.end(), call.arguments.begin(), call.arguments.end());
  if (call.input >= 0) program.descriptors[0] = call.input;
  auto& environment = program.environment.value();
  environment.insert(environment.end(),
                     {"PATH=/usr/bin:/bin", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"});
  if (!call.repository.empty()) environment.push_back("GIT_DIR=" + call.repository.string());

  Child child(program);
  if (co_await within(30min, "git", child.exited()) == 0) co_return rewound(std::move(output));
  const auto said = printable(clip(trim(read_to_end(rewound(std::move(errors)).get())), 600));
  fail(tells_of_full_disk(said) ? ErrorKind::no_space : ErrorKind::invalid, "git: {}", said);
}

Task<Fd> spool(ByteSource& source, fs::path folder, Bytes limit) {
  auto file = nameless_file(folder);
  FileStream sink(file.duplicate());
  ReadBuffer buffer;
  for (Bytes total;;) {
    const auto bytes = co_await buffer.read(source);
    if (bytes.empty()) co_return rewound(std::move(file));
    total += Bytes{std::ssize(bytes)};
    if (total > limit) fail(ErrorKind::too_large, "it is over {}", to_string(limit));
    co_await sink.write(bytes);
  }
}

std::optional<Oid> read_bundle_header(const Fd& bundle) {
  std::string start(1 << 20, '\0');
  start.resize(check(::pread(bundle.get(), start.data(), start.size(), 0), "read a bundle"));
  const auto end = start.find("\n\n");
  if (end == std::string::npos || !(start.starts_with("# v2 git bundle\n") || start.starts_with("# v3 git bundle\n")))
    return std::nullopt;
  ::lseek(bundle.get(), static_cast<off_t>(end + 2), SEEK_SET);

  std::optional<Oid> first;
  std::map<std::string, Oid> refs;
  for (const auto& line : split(start.substr(0, end), '\n')) {
    const auto id = Oid::parse(line.substr(0, line.find(' ')));
    if (id && line.size() > 41) refs.emplace(line.substr(41), *id);
    if (!first) first = id;
  }
  for (const char* name : {"refs/heads/main", "HEAD", "refs/heads/master"}) {
    if (refs.contains(name)) return refs.at(name);
  }
  return first;
}

bool write_increment(const Repository& repository, const Oid& since, const Oid& tip, const Fd& output) {
  const auto commits = repository.history(tip, since);
  std::set<Oid> objects(commits.begin(), commits.end());
  std::set<Oid> needed;
  Bytes size;
  for (const auto& id : commits) {
    const auto commit = repository.commit(id);
    for (const auto& change : repository.changes_of(commit, &objects)) {
      if (change.after && objects.insert(change.after->id).second) size += repository.size_of(change.after->id);
      if (objects.size() > most_in_an_increment || size > largest_increment) return false;
    }
    for (const auto& parent : commit.parents) {
      if (!objects.contains(parent)) needed.insert(parent);
    }
  }
  std::string header = "# v2 git bundle\n";
  for (const auto& id : needed) header += fmt::format("-{} \n", id.str());
  write_all(output.get(), header + tip.str() + " refs/heads/main\n\n");
  repository.write_pack(objects, output.get());
  return true;
}

}  // namespace roost::memory
