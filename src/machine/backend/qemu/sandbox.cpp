#include "machine/backend/qemu/sandbox.hpp"

#include <seccomp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/backend/syscalls.hpp"
#include "machine/backend/vmm.hpp"

namespace roost::machine::qemu {
namespace {

constexpr int filter_number = 7;

/// On top of QEMU's own filter. It is handed its sockets, so it needs to make none, of any family.
Fd make_filter() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
  const auto forbid = [&](const char* name) {
    if (seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(name), 0) < 0) {
      fail(ErrorKind::internal, "libseccomp cannot forbid {}", name);
    }
  };
  for (const char* name : forbidden_syscalls) forbid(name);
  for (const char* name : {"socket", "ptrace", "process_vm_writev", "mount", "unshare", "setns"}) forbid(name);

  Fd file(check(::memfd_create("filter", MFD_CLOEXEC), "make a buffer"));
  if (seccomp_export_bpf(filter.get(), file.get()) < 0) fail(ErrorKind::internal, "cannot make a seccomp filter");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

struct KvmAccess {
  fs::path device = "/dev/kvm";
  std::string groups = "--clear-groups";
};

/// For a server that is root: through the device's group if it has one, and else through a node of the VMM's own.
KvmAccess share_kvm(const Files& files) {
  struct stat status{};
  check(::stat("/dev/kvm", &status), "use /dev/kvm");
  if ((status.st_mode & 060) == 060 && status.st_gid != 0) return {.groups = fmt::format("--groups={}", status.st_gid)};
  const auto node = files.folder / "kvm";
  ::unlink(node.c_str());
  check(::mknod(node.c_str(), S_IFCHR | 0600, status.st_rdev), "make {}", node.string());
  give_to_vmm(node);
  return {.device = node};
}

}  // namespace

Sandbox::Sandbox(const Invocation& qemu, const Plan& plan, Isolation isolation) : filter_(make_filter()) {
  const bool is_root = ::geteuid() == 0;
  const auto add = [&](std::initializer_list<std::string> more) { program_.argv.insert(program_.argv.end(), more); };

  add({"bwrap", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"});
  add({"--seccomp", std::to_string(filter_number), "--cap-drop", "ALL"});
  if (plan.is_blank) add({"--die-with-parent"});
  add({"--ro-bind", "/usr", "/usr", "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64"});
  add({"--dir", "/etc", "--ro-bind-try", "/etc/ld.so.cache", "/etc/ld.so.cache", "--dev", "/dev", "--dir", "/vm"});
  for (const auto& share : qemu.shares) {
    if (is_root && share.writable) give_to_vmm(share.host);
    add({share.writable ? "--bind" : "--ro-bind", share.host, share.inside});
  }
  const auto kvm = is_root && isolation == Isolation::kvm ? share_kvm(plan.files) : KvmAccess();
  if (isolation == Isolation::kvm) add({"--dev-bind", kvm.device, "/dev/kvm"});
  add({"--remount-ro", "/", "--remount-ro", "/dev", "--chdir", "/"});

  // Root builds the sandbox, since only it can reach the files, and then gives itself up.
  if (is_root) {
    add({"--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "/usr/bin/setpriv", fmt::format("--reuid={}", vmm_id),
         fmt::format("--regid={}", vmm_id), kvm.groups, "--inh-caps=-setuid,-setgid"});
  }
  program_.argv.insert(program_.argv.end(), qemu.argv.begin(), qemu.argv.end());
  program_.descriptors = {{filter_number, filter_.get()}};
  program_.detached = !plan.is_blank;
}

}  // namespace roost::machine::qemu
