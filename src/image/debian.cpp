#include "image/debian.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "base/process.hpp"
#include "image/archive.hpp"

namespace roost::image {
namespace {

// Raise one after changing its steps, and stores build it again. A machine keeps the image that it was made with.
constexpr int image_recipe = 2;
constexpr int kernel_recipe = 4;

/// In the order in which init loads them.
const std::vector<std::string> modules{
    "virtio_mmio",    "virtio_blk",     "libcrc32c",    "erofs",  "overlay",       "nfnetlink", "nf_tables",
    "nf_defrag_ipv4", "nf_defrag_ipv6", "nf_conntrack", "nf_nat", "nft_chain_nat", "nft_redir", "virtio_balloon"};

/// Loaded after those, and only under Firecracker.
const std::vector<std::string> vsock_modules{"vsock", "vmw_vsock_virtio_transport_common",
                                             "vmw_vsock_virtio_transport"};

/// Loaded last, and only for an image that runs containers.
const std::vector<std::string> container_modules{
    "llc",          "stp",          "bridge",        "br_netfilter", "veth",        "nf_conntrack_netlink",
    "nft_fib",      "nft_fib_ipv4", "x_tables",      "nft_compat",   "xt_addrtype", "xt_comment",
    "xt_conntrack", "xt_nat",       "xt_MASQUERADE", "xt_tcpudp"};

constexpr const char* customize = R"(
  set -e
  chroot "$1" useradd --create-home --uid 1000 --shell /bin/bash user
  echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' > "$1/etc/sudoers.d/user"
  chmod 440 "$1/etc/sudoers.d/user"
  install -d -o 1000 -g 1000 "$1/workspace"
  install -d "$1/opt/roost"
  printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' > "$1/etc/pip.conf"
)";

// Where each tool fetches from when nothing says otherwise, as lines of "tool URL". It is read from the image's copy of
// the tool, or from the package that apt would install there.
constexpr const char* find_registries = R"sh(
  set -e
  export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"
  mkdir "$1/tmp/tools"
  cd "$1/tmp/tools"
  go=$(apt-cache depends golang-go | grep -o 'golang-[0-9.]*-go$' | head -1)
  apt-get -qq -o APT::Sandbox::User=root download npm cargo "$go"
  packed() { dpkg-deb --fsys-tarfile "$1"_*.deb | tar -xO --wildcards "$2"; }
  {
    chroot "$1" python3 -B -c 'from pip._internal.models.index import PyPI
print("pip", PyPI.simple_url); print("pip https://" + PyPI.file_storage_domain)'
    packed npm '*/config/*definitions.js' | grep -A1 "^define('registry'\|Definition('registry'" |
      grep -o "https://[^']*" | sed 's/^/npm /'
    packed cargo '*/bin/cargo' | grep -ao 'sparse+https://[a-z.]*/' | sort -u | sed 's/^sparse+/cargo /'
    packed "$go" '*/go.env' | sed -n 's#^GOPROXY=\([^,|]*\).*#go \1#p; s#^GOSUMDB=#gosum https://#p'
    grep -o 'https\?://[^ ]*' "$1/etc/apt/sources.list" | sed -E 's#://[^/@]*@#://#; s/^/apt /'
  } > "$1/registries"
  rm -r "$1/tmp/tools"
)sh";

// What mmdebstrap copied from this host is replaced, and so is the proxy that it was given.
constexpr const char* convert = R"(
  set -e
  mkdir "$1/root"
  tar -C "$1/root" --numeric-owner --exclude='./dev/*' -xpf "$1/root.tar"
  mv "$1/root/registries" "$1"
  cd "$1/root/etc"
  rm -f hostname resolv.conf apt/apt.conf.d/99mmdebstrap
  umask 022
  echo roost > hostname
  : > resolv.conf
  printf '127.0.0.1 localhost roost\n::1 localhost\n' > hosts
  sed -i -E 's#://[^/@ ]*@#://#' apt/sources.list
  exec "$2" --quiet "$1/root.erofs" "$1/root"
)";

std::string ask_apt(const Arguments& argv) {
  try {
    return run_program({.argv = argv});
  } catch (const Error&) {
    return {};
  }
}

/// Where this host gets Debian's packages. With none, as on Ubuntu, mmdebstrap uses its own default.
Arguments host_mirrors() {
  Arguments sources;
  for (const auto& [label, suite] : {std::pair("Debian", "trixie"), std::pair("Debian-Security", "trixie-security")}) {
    const auto found =
        split(ask_apt({"apt-get", "indextargets", "--format", "$(REPO_URI)", fmt::format("Label: {}", label)}), '\n');
    if (found.empty()) break;
    sources.push_back(fmt::format("deb {} {} main", found.front(), suite));
  }
  return sources;
}

void run_mmdebstrap(const Arguments& options, const fs::path& tar) {
  Arguments argv{"mmdebstrap", "--quiet", "--format=tar", "--architectures=amd64", "--aptopt=Acquire::Retries \"3\""};
  for (const auto& line : split(ask_apt({"apt-config", "dump", "Acquire"}), '\n')) {
    if (line.find("::Proxy ") != std::string::npos || line.starts_with("Acquire::Check-")) {
      argv.push_back("--aptopt=" + line);
    }
  }
  argv.insert(argv.end(), options.begin(), options.end());
  argv.insert(argv.end(), {"trixie", "-"});
  std::ranges::move(host_mirrors(), std::back_inserter(argv));

  // Through a descriptor: without root it works as other users, who cannot enter the store. And the packages' scripts
  // expect the usual umask.
  const auto output = Fd::open(tar, O_WRONLY | O_CREAT);
  require_program("mmdebstrap");
  argv.insert(argv.begin(), {"sh", "-c", "umask 022 && exec \"$@\"", "sh"});
  run_program({.argv = argv, .descriptors = {{1, output.get()}}});
}

Image build_image(const ImageStore& store) {
  const auto scratch = store.scratch();
  run_mmdebstrap(
      {"--variant=minbase", "--include=bash,git,curl,python3,python3-pip,python3-venv,sudo,ca-certificates,procps,less",
       "--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-include=/usr/share/doc/*/copyright",
       "--dpkgopt=path-exclude=/usr/share/locale/*", std::string("--customize-hook=") + customize,
       std::string("--customize-hook=") + find_registries},
      scratch.path() / "root.tar");
  run_program({.argv = {"fakeroot", "sh", "-c", convert, "sh", scratch.path(), require_program("mkfs.erofs")}});
  const auto root = store.add(scratch.path() / "root.erofs");
  Image image{default_image, root, Bytes{static_cast<std::int64_t>(fs::file_size(store.path(root)))}, image_recipe};
  for (const auto& line : split(read_file(scratch.path() / "registries"), '\n')) {
    const auto words = split(line, ' ');
    image.registries[words.at(0)].push_back(words.at(1));
  }
  return image;
}

/// A VMM boots the ELF file directly, which saves unpacking it at each boot. The offsets are from the kernel's
/// Documentation/arch/x86/boot.rst; the payload's last four bytes are its unpacked size.
std::string unpack_vmlinux(std::string_view bzimage) {
  const auto field = [&](std::size_t offset, std::size_t size) {
    std::uint32_t value = 0;
    bzimage.copy(reinterpret_cast<char*>(&value), size, offset);
    return static_cast<std::size_t>(value);
  };
  const auto start = (field(0x1F1, 1) + 1) * 512 + field(0x248, 4);
  auto vmlinux = decompress(bzimage.substr(start, field(0x24C, 4) - 4));
  if (!vmlinux.starts_with("\177ELF")) fail(ErrorKind::internal, "cannot unpack Debian's kernel");
  return vmlinux;
}

struct Module {
  std::string file_name;
  std::string bytes;
};

/// A cpio archive of one folder, whose files sort in the order of `names`.
std::string pack_modules(const std::string& folder, const std::vector<std::string>& names,
                         const std::map<std::string, Module>& found) {
  std::vector<CpioEntry> entries{{folder, S_IFDIR | 0755}};
  for (const auto& name : names) {
    if (!found.contains(name)) fail(ErrorKind::internal, "Debian's kernel package lacks the module {}", name);
    const auto& [file_name, bytes] = found.at(name);
    entries.push_back({fmt::format("{}/{:02}-{}", folder, entries.size(), file_name), S_IFREG | 0644, bytes});
  }
  return make_cpio(entries);
}

Kernel build_kernel(const ImageStore& store) {
  const auto scratch = store.scratch();
  const auto tar = scratch.path() / "kernel.tar";
  run_mmdebstrap({"--variant=extract", "--include=linux-image-cloud-amd64"}, tar);

  Kernel kernel{.recipe = kernel_recipe};
  std::map<std::string, Module> found;
  const auto is_kernel = [](const fs::path& path) { return path.string().starts_with("./boot/vmlinuz-"); };
  const auto module_name = [](const fs::path& path) {
    const auto file = path.filename().string();
    return file.find(".ko") == std::string::npos ? "" : file.substr(0, file.find(".ko"));
  };
  const auto is_in = [&](const auto& names, const fs::path& path) {
    return std::ranges::count(names, module_name(path)) > 0;
  };
  read_tar(
      Fd::open(tar, O_RDONLY).get(),
      [&](const fs::path& path) {
        return is_kernel(path) || is_in(modules, path) || is_in(vsock_modules, path) || is_in(container_modules, path);
      },
      [&](const fs::path& path, const std::string& bytes) {
        if (!is_kernel(path)) {
          // Those that most machines never load stay compressed, so that they touch little of a template's RAM.
          const auto name = module_name(path);
          found[name] = is_in(modules, path) ? Module{name + ".ko", decompress(bytes)} : Module{path.filename(), bytes};
          return;
        }
        kernel.release = path.filename().string().substr(std::strlen("vmlinuz-"));
        write_file(scratch.path() / "vmlinux", unpack_vmlinux(bytes));
      });

  write_file(scratch.path() / "modules", pack_modules("modules", modules, found) +
                                             pack_modules("vsock-modules", vsock_modules, found) +
                                             pack_modules("container-modules", container_modules, found));
  kernel.vmlinux = store.add(scratch.path() / "vmlinux");
  kernel.modules = store.add(scratch.path() / "modules");
  return kernel;
}

std::optional<Image> usable_image(const ImageStore& store) {
  auto image = store.find_image(default_image);
  return image && image->recipe >= image_recipe && store.contains(image->root) ? image : std::nullopt;
}

std::optional<Kernel> usable_kernel(const ImageStore& store) {
  auto kernel = store.find_kernel();
  const bool usable =
      kernel && kernel->recipe >= kernel_recipe && store.contains(kernel->vmlinux) && store.contains(kernel->modules);
  return usable ? kernel : std::nullopt;
}

void take_from_seed(const ImageStore& store, const ImageStore& seed) {
  if (const auto image = usable_image(seed); image && !usable_image(store)) {
    store.copy_from(seed, image->root);
    store.publish(*image);
  }
  if (const auto kernel = usable_kernel(seed); kernel && !usable_kernel(store)) {
    store.copy_from(seed, kernel->vmlinux);
    store.copy_from(seed, kernel->modules);
    store.publish(*kernel);
  }
}

}  // namespace

void ensure_defaults(const ImageStore& store, const std::optional<ImageStore>& seed, const Progress& progress) {
  if (usable_image(store) && usable_kernel(store)) return;

  auto lock = try_lock(store.lock_path("defaults"));
  if (!lock) {
    progress("Waiting for another process that is building the default image");
    lock = wait_for_lock(store.lock_path("defaults"));
  }
  store.remove_abandoned_scratch();
  if (seed) take_from_seed(store, *seed);
  if (!usable_kernel(store)) {
    progress("Fetching Debian's cloud kernel");
    store.publish(build_kernel(store));
  }
  if (!usable_image(store)) {
    progress("Building the default image from Debian 13, which takes a minute or two");
    store.publish(build_image(store));
  }
}

}  // namespace roost::image
