#include "machine/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/process.hpp"

namespace roost::machine {

void format_disk(const fs::path& file, Bytes size, const fs::path& contents) {
  check(::ftruncate(Fd::open(file, O_WRONLY | O_CREAT).get(), size.count), "make a disk of {}", to_string(size));
  // They are named, so that a newer mke2fs cannot turn on one that the guest's kernel lacks.
  constexpr const char* features =
      "none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg,sparse_super,sparse_super2,large_file,"
      "huge_file,dir_nlink,extra_isize,metadata_csum";
  Arguments argv{require_program("mke2fs"),
                 "-q",
                 "-F",
                 "-b",
                 "4096",
                 "-I",
                 "256",
                 "-i",
                 "16384",
                 "-m",
                 "0",
                 "-O",
                 features,
                 "-E",
                 "assume_storage_prezeroed=1,nodiscard,num_backup_sb=1,root_owner=0:0,no_copy_xattrs",
                 file};
  if (!contents.empty()) {
    // mke2fs keeps each file's owner, and in this namespace our files are user 1000's.
    argv.insert(argv.end() - 1, {"-d", contents});
    // If bwrap is killed as it starts, its child waits for ever. So only `timeout` dies with us, and the rest runs out.
    argv.insert(argv.begin(),
                {"timeout", "1h", "bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev-bind", "/", "/"});
  }
  run_program({.argv = std::move(argv)});
}

}  // namespace roost::machine
