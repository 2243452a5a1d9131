#include "machine/backend/container/oci_config.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/digest.hpp"
#include "machine/backend/syscalls.hpp"
#include "wire/messages.hpp"

namespace roost::machine {
namespace {

using Array = boost::json::array;

/// One of 8,192 ranges of 65,536 ids, far above any account's. Disks do not depend on it.
std::int64_t first_id(const std::string& name) {
  return 0x40000000 + (std::stoll(sha256(name).substr(0, 4), nullptr, 16) % 8192) * 65536;
}

JsonObject capabilities() {
  Array names;
  for (const auto& [name, number] :
       std::initializer_list<std::pair<const char*, int>>{{"CAP_CHOWN", CAP_CHOWN},
                                                          {"CAP_DAC_OVERRIDE", CAP_DAC_OVERRIDE},
                                                          {"CAP_FOWNER", CAP_FOWNER},
                                                          {"CAP_FSETID", CAP_FSETID},
                                                          {"CAP_KILL", CAP_KILL},
                                                          {"CAP_MKNOD", CAP_MKNOD},
                                                          {"CAP_SETFCAP", CAP_SETFCAP},
                                                          {"CAP_SETGID", CAP_SETGID},
                                                          {"CAP_SETUID", CAP_SETUID},
                                                          {"CAP_SYS_ADMIN", CAP_SYS_ADMIN},
                                                          {"CAP_SYS_CHROOT", CAP_SYS_CHROOT},
                                                          {"CAP_SYS_PTRACE", CAP_SYS_PTRACE},
                                                          {"CAP_SYS_RESOURCE", CAP_SYS_RESOURCE}}) {
    // A host that is itself confined may lack one, and runc fails if asked for it.
    if (::prctl(PR_CAPBSET_READ, number) == 1) names.emplace_back(name);
  }
  return {{"bounding", names}, {"effective", names}, {"permitted", names}};
}

JsonObject seccomp() {
  const JsonObject calls{{"names", Array(forbidden_syscalls.begin(), forbidden_syscalls.end())},
                         {"action", "SCMP_ACT_ERRNO"},
                         {"errnoRet", ENOSYS}};
  // No network namespace covers vsock: on a host that is itself a VM, it reaches the hypervisor. The kernel reads only
  // the low half of the argument, so the filter must too. A call of another architecture, which could go round this
  // through socketcall(), kills its process.
  const JsonObject family{{"index", 0}, {"op", "SCMP_CMP_MASKED_EQ"}, {"value", 0xFFFFFFFFU}, {"valueTwo", AF_VSOCK}};
  const JsonObject vsock{
      {"names", Array{"socket"}}, {"action", "SCMP_ACT_ERRNO"}, {"errnoRet", EAFNOSUPPORT}, {"args", Array{family}}};
  return {{"defaultAction", "SCMP_ACT_ALLOW"},
          {"architectures", Array{"SCMP_ARCH_X86_64"}},
          {"syscalls", Array{calls, vsock}}};
}

JsonObject linux_section(const Plan& plan, const std::vector<LoopDevice>& drives) {
  Array nodes;
  Array access{JsonObject{{"allow", false}, {"access", "rwm"}}};
  for (const auto& drive : drives) {
    JsonObject device{{"type", "b"}, {"major", drive.major}, {"minor", drive.minor}};
    auto rule = device;
    rule.insert({{"allow", true}, {"access", drive.writable ? "rw" : "r"}});
    access.emplace_back(std::move(rule));
    const int number =
        plan.has_memory && &drive == &drives.back() ? wire::memory_drive : static_cast<int>(nodes.size());
    device.insert({{"path", wire::drive_path(number)}, {"fileMode", 0600}});
    nodes.emplace_back(std::move(device));
  }
  Array namespaces;
  for (const char* type : {"pid", "mount", "network", "ipc", "uts", "cgroup"}) {
    namespaces.emplace_back(JsonObject{{"type", type}});
  }
  // Init sets the tenant's own limits, a little lower. Naming each controller here is what makes runc provide it.
  const JsonObject resources{{"devices", access},
                             {"memory", JsonObject{{"limit", plan.ram.count}}},
                             {"pids", JsonObject{{"limit", 32768}}},
                             {"cpu", JsonObject{{"period", 100'000}, {"quota", plan.cpus * 100'000}}}};
  return {{"namespaces", namespaces},
          {"devices", nodes},
          {"resources", resources},
          {"cgroupsPath", "/roost-container-" + plan.name},
          {"seccomp", seccomp()}};
}

JsonObject mount(const char* destination, const char* type, const Array& options) {
  return {{"destination", destination}, {"type", type}, {"source", type}, {"options", options}};
}

}  // namespace

Json oci_config(const Plan& plan, const fs::path& root, const std::vector<LoopDevice>& drives) {
  const JsonObject process{
      {"args", Array{"/init", "--container", std::to_string(first_id(plan.name)), std::to_string(plan.ram.count)}},
      {"cwd", "/"},
      {"env", Array{"HOME=/"}},
      {"user", JsonObject{{"uid", 0}, {"gid", 0}}},
      {"capabilities", capabilities()}};
  return JsonObject{{"ociVersion", "1.0.2"},
                    {"process", process},
                    {"root", JsonObject{{"path", fs::weakly_canonical(root).string()}, {"readonly", true}}},
                    {"mounts", Array{mount("/proc", "proc", {}), mount("/dev", "tmpfs", {"mode=755", "size=64k"}),
                                     mount("/sys", "sysfs", {"nosuid", "noexec", "nodev", "ro"})}},
                    {"linux", linux_section(plan, drives)}};
}

}  // namespace roost::machine
