#include "machine/backend/firecracker/jail.hpp"

#include <unistd.h>

#include "base/file.hpp"
#include "machine/backend/firecracker/driver.hpp"
#include "machine/backend/firecracker/firecracker.hpp"
#include "machine/backend/vmm.hpp"

namespace roost::machine::firecracker {
namespace {

void add(Program& program, std::initializer_list<std::string> arguments) {
  program.argv.insert(program.argv.end(), arguments);
}

void mount_shares(Program& program, const fs::path& root, const std::vector<Share>& shares) {
  for (const auto& share : shares)
    add(program, {share.writable ? "--bind" : "--ro-bind", share.host, root / share.name});
}

void run_in_jailer(Program& program, const Plan& plan, const std::vector<Share>& shares) {
  for (const auto& share : shares) {
    const bool is_public = (fs::status(share.host).permissions() & fs::perms::others_read) != fs::perms::none;
    if (share.writable || !is_public) give_to_vmm(share.host);
  }
  for (const char* right :
       {"CHOWN", "DAC_OVERRIDE", "FOWNER", "MKNOD", "SETGID", "SETUID", "SYS_ADMIN", "SYS_CHROOT"}) {
    add(program, {"--cap-add", fmt::format("CAP_{}", right)});
  }
  // The jailer names the root itself, and makes a node for KVM in it.
  const auto id = replace_all(plan.name, "_", "-");
  const auto root = fs::path("/jail/firecracker") / id / "root";
  add(program, {"--ro-bind", require_firecracker_program("firecracker"), "/firecracker"});
  add(program, {"--ro-bind", require_firecracker_program("jailer"), "/jailer"});
  add(program, {"--proc", "/proc", "--dev-bind", root_of(plan.files), root});
  mount_shares(program, root, shares);
  add(program, {"/jailer", "--id", id, "--exec-file", "/firecracker", "--chroot-base-dir", "/jail"});
  add(program, {"--uid", std::to_string(vmm_id), "--gid", std::to_string(vmm_id), "--"});
}

void run_alone(Program& program, const Plan& plan, const std::vector<Share>& shares) {
  add(program, {"--bind", root_of(plan.files), "/", "--dev-bind", "/dev/kvm", "/dev/kvm"});
  add(program, {"--ro-bind", require_firecracker_program("firecracker"), "/firecracker"});
  mount_shares(program, "/", shares);
  add(program, {"/firecracker", "--id", replace_all(plan.name, "_", "-")});
}

}  // namespace

fs::path root_of(const Files& files) {
  return files.folder / "jail";
}

Program make_jail(const Plan& plan, const std::vector<Share>& shares) {
  remove_tree(root_of(plan.files));
  fs::create_directory(root_of(plan.files));

  Program program{.detached = !plan.is_blank};
  add(program, {"bwrap", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"});
  // The jailer closes what it inherits, so bubblewrap's own first process keeps the lock.
  add(program, {"--sync-fd", std::to_string(process_lock), "--cap-drop", "ALL", "--chdir", "/"});
  if (plan.is_blank) add(program, {"--die-with-parent"});
  if (::geteuid() == 0) {
    run_in_jailer(program, plan, shares);
  } else {
    run_alone(program, plan, shares);
  }
  add(program, {"--api-sock", fmt::format("/{}", name::api), "--level", "Warning"});
  return program;
}

}  // namespace roost::machine::firecracker
