# shellcheck shell=bash
# Sourced by each script. All that they say goes to standard error, so that roost's own output stays clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

step() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# install_packages NAME...: those that are missing, with apt.
install_packages() {
  local missing=() package
  command -v dpkg-query >/dev/null || die "these scripts need Debian or Ubuntu; elsewhere, install the equivalents of: $*"
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local as_root=()
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "sudo is missing; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  step "Installing${as_root:+ through sudo}: ${missing[*]}"
  # One broken source of a third party should not stop us; if ours is broken, the next command says so.
  "${as_root[@]}" apt-get -q update >&2 </dev/null || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 install \
    --yes --no-install-recommends --no-remove "${missing[@]}" >&2 </dev/null
}

# unpack_package NAME: in build/NAME, for a server that would start on this host if it were installed.
unpack_package() {
  [[ ! -d $root/build/$1 ]] || return 0
  step "Unpacking $1 in build/$1"
  (cd "$root/build" && apt-get -q download "$1" >&2 && dpkg-deb --extract "$1"_*.deb "$1" && rm "$1"_*.deb)
}

install_build_packages() {
  [[ $(uname -m) == x86_64 ]] || die "Roost runs on x86-64 only, and this is $(uname -m)"
  local boost=1.83
  # shellcheck disable=SC1091
  [[ $(. /etc/os-release && echo "${VERSION_CODENAME:-}") != bookworm ]] || boost=1.81
  local packages=(
    ccache clang-19 cmake lld-19 ninja-build pkgconf
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev"
    libarchive-dev libc-ares-dev libcjose-dev libcli11-dev libcmark-gfm-dev libfmt-dev libgit2-dev libicu-dev
    libpq-dev libqrencode-dev libseccomp-dev libsodium-dev libspdlog-dev libsqlite3-dev libssl-dev libstemmer-dev
    libtomlplusplus-dev libxml2-dev libyaml-cpp-dev libzstd-dev prometheus-cpp-dev zlib1g-dev
    bubblewrap ca-certificates debian-archive-keyring e2fsprogs erofs-utils fakeroot git mmdebstrap qemu-system-x86 uidmap
  )
  # Docker's own packages bring a runc, and conflict with the distribution's.
  PATH=$PATH:/usr/sbin command -v runc >/dev/null || packages+=(runc)
  command -v npm >/dev/null || packages+=(nodejs npm)
  install_packages "${packages[@]}"
}

# install_npm_packages FOLDER: those of its lock file, in its node_modules.
install_npm_packages() {
  local folder=$root/$1
  ! cmp -s "$folder/package-lock.json" "$folder/node_modules/.installed" || return 0
  step "Installing the packages of $1/package-lock.json"
  (cd "$folder" && npm ci --loglevel=error >&2 </dev/null)
  cp "$folder/package-lock.json" "$folder/node_modules/.installed"
}

# Ubuntu lets a user make the namespaces that confine QEMU only if an AppArmor profile says so. That loosens the host's
# own policy, so it is the user's to do.
require_user_namespaces() {
  ((EUID != 0)) && [[ $(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]] || return 0
  ! bwrap --unshare-net --ro-bind / / true 2>/dev/null || return 0
  die "AppArmor keeps bwrap from confining QEMU. Run Roost as root, or allow it with:
  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser --replace /etc/apparmor.d/bwrap"
}

# How many compilers fit in the CPUs and the RAM that there are, at 900 MiB each.
build_jobs() {
  local bytes limit file
  bytes=$(($(sed -n 's/^MemAvailable: *\([0-9]*\) kB/\1/p' /proc/meminfo) * 1024))
  for file in "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max" /sys/fs/cgroup/memory.max \
    "/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/memory.limit_in_bytes" \
    /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(cat "$file" 2>/dev/null) || continue
    if [[ $limit =~ ^[0-9]{1,18}$ ]] && ((limit < bytes)); then bytes=$limit; fi
  done
  local fit=$((bytes / (900 << 20))) cpus
  cpus=$(nproc)
  echo $((fit < 1 ? 1 : fit < cpus ? fit : cpus))
}

# build_preset NAME [TARGET...]: says nothing if it is up to date.
build_preset() {
  local folder=$root/build/$1
  if [[ ! -f $folder/build.ninja || $root/CMakePresets.json -nt $folder/build.ninja ]]; then
    step "Configuring the $1 build"
    cmake -S "$root" --preset "$1" --log-level=WARNING >/dev/null
    touch "$folder/build.ninja"
  fi
  # An upgraded system header keeps its old time, so ninja misses it, and clang then refuses the precompiled ones.
  find "$folder/CMakeFiles" -name '*.pch' ! -newer /var/lib/dpkg/status -delete
  [[ $(ninja -C "$folder" -n "${@:2}" 2>&1) != *"no work to do"* ]] || return 0
  step "Compiling the $1 build, $(build_jobs) files at a time"
  ninja -C "$folder" -j "$(build_jobs)" "${@:2}" >&2 </dev/null
}

# Python's tools for the tests and the linters, in build/venv.
install_python_tools() {
  install_packages python3 python3-venv
  local venv=$root/build/venv
  if ! cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt"; then
    step "Installing the Python tools of tests/requirements.txt in build/venv"
    /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/tests/requirements.txt" >&2
    cp "$root/tests/requirements.txt" "$venv/"
  fi
  PATH=$venv/bin:$PATH
}

# A real S3 and STS server for the tests, in build/minio. Debian has none.
install_minio() {
  [[ ! -x $root/build/minio/bin/minio ]] || return 0
  step "Installing MinIO from conda-forge in build/minio"
  micromamba create --quiet --yes --prefix "$root/build/minio" --channel conda-forge minio-server >&2
}

# What a local fleet stands on. Nomad goes in build/nomad.
install_cluster() {
  install_packages iproute2 postgresql
  install_minio
  [[ ! -x $root/build/nomad/bin/nomad ]] || return 0
  step "Installing Nomad from conda-forge in build/nomad"
  micromamba create --quiet --yes --prefix "$root/build/nomad" --channel conda-forge nomad=1.11 >&2
}

# E2B's JavaScript SDK, and in build/node a Node that is new enough for it, which Debian 12's is not.
install_javascript_sdks() {
  install_npm_packages tests/js
  [[ ! -x $root/build/node/bin/node ]] || return 0
  step "Installing Node from conda-forge in build/node"
  micromamba create --quiet --yes --prefix "$root/build/node" --channel conda-forge nodejs=22 >&2
}
