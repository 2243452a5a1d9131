#include "memory/seed.hpp"

#include "machine/disk.hpp"
#include "memory/git_program.hpp"

namespace roost::memory {
namespace {

/// Notes keep their bytes whatever a .gitattributes says, and a `git pull` keeps both sides as the host would.
constexpr const char* attributes = "* -text -filter -ident -working-tree-encoding merge=roost\n";

/// Of what the index notes of a file, only its size and its time survive the copy into the disk.
std::string configuration(const Author& author) {
  return fmt::format(R"([core]
	repositoryformatversion = 0
	checkStat = minimal
	trustctime = false
	logAllRefUpdates = true
	fsync = all
[user]
	name = {}
	email = roost@localhost
[http]
	proxy =
[remote "origin"]
	url = http://{}/memory.git
	fetch = +refs/heads/main:refs/remotes/origin/main
	fetch = +refs/for/*:refs/pushed/*
	push = refs/heads/main:refs/for/main
[branch "main"]
	remote = origin
	merge = refs/heads/main
[merge "roost"]
	driver = memory merge %O %A %B
[pull]
	rebase = false
[gc]
	autoDetach = false
[maintenance]
	auto = false
)",
                     encode(printable(author.name, 100)), vault_host);
}

void finish_clone(const fs::path& clone, const machine::Spec& spec, const Author& author) {
  write_file(clone / ".git/config", configuration(author));
  if (spec.memory == machine::MemoryAccess::read_only) write_file(clone / ".git/roost-read-only", "");
  // They name a path of this host.
  remove_tree(clone / ".git/logs");
  if (author.session) {
    fs::create_directory(clone / ".git/hooks");
    write_file(clone / ".git/hooks/prepare-commit-msg", commit_hook(author), 0700);
  }
  std::error_code is_a_file;
  for (const auto& folder : spec.memory_folders) fs::create_directories(clone / folder, is_a_file);

  const auto open_up = [&](const fs::path& path) {
    using enum fs::perms;
    const bool is_locked = spec.memory == machine::MemoryAccess::read_only;
    const bool runs = (fs::status(path).permissions() & owner_exec) != none;
    fs::permissions(path, static_cast<fs::perms>((runs ? 0555 : 0444) | (is_locked ? 0 : 0200)));
  };
  for (fs::recursive_directory_iterator entry(clone), end; entry != end; ++entry) {
    if (entry->path().filename() == ".git") {
      entry.disable_recursion_pending();
    } else {
      open_up(entry->path());
    }
  }
  open_up(clone);
}

}  // namespace

std::string commit_hook(const Author& author) {
  if (!author.session) return "#!/bin/sh\n";
  return fmt::format(
      "#!/bin/sh\nexec git interpret-trailers --in-place --if-exists doNothing --trailer 'Session: {}' \"$1\"\n",
      *author.session);
}

Bytes disk_size_for(Bytes quota) {
  return std::max(gibibytes(4), Bytes{quota.count * 4});
}

Task<> make_seed(Vault& vault, fs::path source, machine::Spec spec, Author author, fs::path disk) {
  auto scratch = co_await offload([&] { return ScratchFolder(vault.scratch_folder()); });
  const auto pattern = scratch.path() / "template";
  const auto contents = scratch.path() / "contents";
  fs::create_directories(pattern / "info");
  write_file(pattern / "info/attributes", attributes);
  {
    const auto turn = co_await vault.hold_packs();
    co_await run_git({{}, {"clone", "--quiet", "--template", pattern, "--", source, contents / "clone"}},
                     scratch.path());
  }
  co_await offload([&] {
    const auto work = std::move(scratch);
    finish_clone(contents / "clone", spec, author);
    const auto fresh = work.path() / "disk";
    machine::format_disk(fresh, disk_size_for(vault.quota()), contents);
    sync_path(fresh);
    make_private_folders(disk.parent_path());
    fs::rename(fresh, disk);
    sync_path(disk.parent_path());
  });
}

}  // namespace roost::memory
