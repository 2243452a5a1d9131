#include "memory/quarantine.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "memory/git_program.hpp"

namespace roost::memory {

Task<> Quarantine::take(const Fd& pack) const {
  fs::create_directory(folder_.path() / "pack");
  fs::create_directory(folder_.path() / "info");
  write_file(folder_.path() / "info/alternates", (repository_ / "objects\n").string());

  std::string head(12, '\0');
  head.resize(check(::pread(pack.get(), head.data(), head.size(), ::lseek(pack.get(), 0, SEEK_CUR)), "read a pack"));
  if (head.empty() || head.ends_with(std::string(4, '\0'))) co_return;
  // A few bytes of delta can ask for any amount of RAM.
  const Arguments environment{"GIT_OBJECT_DIRECTORY=" + folder_.path().string(), "GIT_ALLOC_LIMIT=256m"};
  const Arguments arguments{"index-pack", "--stdin", "--fix-thin", "--threads=1",
                            "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore"};
  co_await within(10min, "reading the pack",
                  run_git({repository_, arguments, pack.get(), environment}, folder_.path()));
}

Bytes Quarantine::size() const {
  Bytes total;
  for (const auto& entry : fs::directory_iterator(folder_.path() / "pack")) total += allocated_size(entry.path());
  return total;
}

void Quarantine::admit() const {
  // A pack counts once it has its index.
  for (const char* extension : {".pack", ".idx"}) {
    const std::vector<fs::path> files(fs::directory_iterator(folder_.path() / "pack"), {});
    for (const auto& file : files) {
      if (file.extension() == extension) fs::rename(file, repository_ / "objects/pack" / file.filename());
    }
  }
  sync_path(repository_ / "objects/pack");
}

}  // namespace roost::memory
