#include "mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.hpp"
#include "platform_layer.hpp"
#include "wire/messages.hpp"

namespace roost::guest {
namespace {

using Flags = std::vector<const char*>;

/// Without the second, ext4 reads the bitmaps of the whole disk soon after each start.
const Flags ext4_flags{"discard", "no_prefetch_block_bitmaps"};

/// Disks hold the ids that the tenant sees. The mount shifts them, so a disk does not depend on where it runs.
void mount_drive(int drive, const char* type, const Flags& flags, const fs::path& target, const Fd& id_map,
                 unsigned attributes = 0) {
  const auto device = wire::drive_path(drive);
  const Fd context(check(::fsopen(type, FSOPEN_CLOEXEC), "use the file system {}", type));
  check(::fsconfig(context.get(), FSCONFIG_SET_STRING, "source", device.c_str(), 0), "choose {}", device);
  for (const char* flag : flags) {
    check(::fsconfig(context.get(), FSCONFIG_SET_FLAG, flag, nullptr, 0), "set {} for {}", flag, device);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "read the {} on {}", type, device);
  const Fd mount(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | attributes), "mount {}", device));

  mount_attr shift{.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<std::uint64_t>(id_map.get())};
  check(::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &shift, sizeof shift), "shift the ids of {}", device);
  ::mkdir(target.c_str(), 0755);
  check(::move_mount(mount.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "attach {}", device);
}

/// No disk, console or channel is among them.
void make_devices(const fs::path& dev) {
  struct Device {
    const char* name;
    unsigned major, minor;
  };
  for (const auto& device : std::initializer_list<Device>{
           {"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}}) {
    check(::mknod((dev / device.name).c_str(), S_IFCHR | 0666, makedev(device.major, device.minor)), "make /dev/{}",
          device.name);
  }
  fs::create_symlink("pts/ptmx", dev / "ptmx");
  fs::create_symlink("/proc/self/fd", dev / "fd");
  fs::create_symlink("fd/0", dev / "stdin");
  fs::create_symlink("fd/1", dev / "stdout");
  fs::create_symlink("fd/2", dev / "stderr");
}

}  // namespace

void mount_at(const fs::path& target, const char* source, const char* type, unsigned long flags,
              const std::string& options) {
  ::mkdir(target.c_str(), 0755);
  check(::mount(source, target.c_str(), type, flags, options.c_str()), "mount {}", target.string());
}

void stage_shared_mounts(const Fd& id_map, uid_t tenant_root, Bytes memory) {
  const fs::path out = handover;
  const auto owned = [&](const char* mode, std::int64_t size) {
    return fmt::format("mode={},size={},uid={},gid={}", mode, size, tenant_root, tenant_root);
  };
  mount_drive(wire::base_drive, "erofs", {"ro"}, "/stage/base", id_map);
  mount_at(out, "tmpfs", "tmpfs", 0, "mode=755");
  mount_at(out, nullptr, nullptr, MS_SHARED);
  for (const char* name : {"root", "proc", "sys"}) fs::create_directory(out / name);

  // Files in RAM cannot be reclaimed or killed, so together they must leave room to run `rm`.
  mount_at(out / "dev", "tmpfs", "tmpfs", MS_NOSUID, owned("755", 1 << 20));
  mount_at(out / "dev/shm", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, owned("1777", memory.count / 2));
  mount_at(out / "run", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, owned("755", memory.count / 8));
  mount_at(out / "run/lock", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, owned("1777", 1 << 20));
  mount_at(out / "dev/pts", "devpts", "devpts", MS_NOSUID | MS_NOEXEC,
           fmt::format("newinstance,ptmxmode=666,mode=620,max=256,gid={}", tenant_root + 5));
  // Init's way to the terminals: the tenant owns /dev, and could swap what is in it.
  mount_at("/stage/terminals", (out / "dev/pts").c_str(), nullptr, MS_BIND);
  make_devices(out / "dev");
  mount_at(out / "volumes", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=64k");
}

bool base_has(const fs::path& relative) {
  return ::faccessat(AT_FDCWD, ("/stage/base" / relative).c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void prefetch_base() {
  std::string buffer(64 << 10, '\0');
  for (const char* name : {"etc/group", "etc/ld.so.cache", "etc/passwd", "usr/bin/bash", "usr/bin/dash",
                           "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", "usr/lib/x86_64-linux-gnu/libc.so.6",
                           "usr/lib/x86_64-linux-gnu/libtinfo.so.6"}) {
    const Fd file(::open((fs::path("/stage/base") / name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    while (::read(file.get(), buffer.data(), buffer.size()) > 0) {
    }
  }
}

Fd stage_machine_mounts(const Fd& id_map, uid_t tenant_root, const std::vector<std::string>& volumes) {
  const fs::path out = handover;
  mount_drive(wire::disk_drive, "ext4", ext4_flags, "/stage/disk", id_map);
  ::mkdir("/stage/disk/work", 0700);
  ::mkdir("/stage/disk/upper", 0755);
  check(::chown("/stage/disk/upper", tenant_root, tenant_root), "give the disk to the tenant");
  mount_at(out / "root", "overlay", "overlay", MS_NODEV,
           fmt::format("lowerdir={}:/stage/base,upperdir=/stage/disk/upper,workdir=/stage/disk/work,redirect_dir=on",
                       platform_layer));

  for (int index = 0; const auto& name : volumes) stage_volume(id_map, index++, name);
  return Fd::open("/stage/disk", O_RDONLY | O_DIRECTORY);
}

void stage_container_folders(uid_t tenant_root) {
  for (const char* name : {"docker", "containerd"}) {
    const auto folder = fs::path("/stage/disk") / name;
    // A full disk must not stop the start.
    if (::mkdir(folder.c_str(), 0711) < 0 && errno != EEXIST) continue;
    check(::chown(folder.c_str(), tenant_root, tenant_root), "give {} its folder", name);
    mount_at(fs::path(handover) / name, folder.c_str(), nullptr, MS_BIND);
  }
}

fs::path stage_volume(const Fd& id_map, int index, const std::string& name) {
  auto target = fs::path(handover) / "volumes" / name;
  mount_drive(wire::first_volume_drive + index, "erofs", {"ro"}, target, id_map);
  return target;
}

Fd stage_memory(const Fd& id_map) {
  // With no access times, only a change writes to it.
  mount_drive(wire::memory_drive, "ext4", ext4_flags, "/stage/vault", id_map, MOUNT_ATTR_NOATIME | MOUNT_ATTR_NOSUID);
  mount_at(fs::path(handover) / "memory", "/stage/vault/clone", nullptr, MS_BIND);
  return Fd::open("/stage/vault", O_RDONLY | O_DIRECTORY);
}

}  // namespace roost::guest
