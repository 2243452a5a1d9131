# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets root.
# An emulated guest whose CPU has AMD's virtualisation, so that KVM works in it. It has no network card. It sees this
# host's files read-only, under a layer of its own that is thrown away.

nested_modules="virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay loop tun kvm-amd"

# Debian's own kernel for this host, and an initramfs that runs /job, in build/kvm.
make_nested_kernel() {
  local folder=$root/build/kvm package release module
  [[ ! -f $folder/initramfs || $root/scripts/lib/nested-init.sh -nt $folder/initramfs ]] || return 0
  package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p')
  [[ -n $package ]] || die "where KVM does not work, this needs Debian's package linux-image-amd64"
  install_packages cpio kmod
  unpack_package "$package"
  release=${package#linux-image-}
  local tree=$root/build/$package stage=$folder/stage
  [[ -e $tree/lib ]] || ln -s usr/lib "$tree/lib"
  /sbin/depmod --basedir "$tree" "$release"

  rm -rf "$stage" && mkdir -p "$stage"/{bin,modules}
  cp "$(find "$root/build/busybox-static" -name busybox -type f -executable)" "$stage/bin/"
  install "$root/scripts/lib/nested-init.sh" "$stage/init"
  # shellcheck disable=SC2086
  /sbin/modprobe --dirname "$tree" --set-version "$release" --all --show-depends $nested_modules |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$stage/modules/"
    basename "$module" >>"$stage/modules/order"
  done
  cp "$tree/boot/vmlinuz-$release" "$folder/vmlinuz"
  (cd "$stage" && find . | cpio --quiet --create --format=newc) >"$folder/initramfs"
}

# run_nested FOLDER COMMAND...: in the checkout, as root. Its status is the command's. The caller removes FOLDER.
run_nested() {
  (flock 8 && make_nested_kernel) 8>"$root/build/kvm/lock"
  local folder=$root/build/kvm job=$1/job scratch=$1/scratch
  shift
  mkdir "$job"
  # The host's files show no holes and take no hard links, so the guest has an image store of its own, beside its homes.
  {
    printf 'set -e; cd %q/build/images; mkdir /var/tmp/images\n' "$root"
    echo "cp --parents -t /var/tmp/images names/{default.image,kernel}.json" \
      "$(grep -ohE '[0-9a-f]{64}' "$root"/build/images/names/{default.image,kernel}.json | xargs printf 'blobs/%s ')"
    echo 'cd ../..; rm -rf build/images; ln -s /var/tmp/images build/'
    printf 'exec %s\n' "$(printf '%q ' "$@")"
  } >"$job/run"
  truncate --size=40G "$scratch"
  /sbin/mke2fs -q -F -t ext4 -E assume_storage_prezeroed=1 "$scratch"

  # One CPU: with two, this guest's kernel can crash on QEMU 7.2 while virtual machines come and go.
  local share=security_model=none,multidevs=remap
  qemu-system-x86_64 -nodefaults -no-user-config -display none -no-reboot -serial stdio \
    -M q35 -accel tcg,tb-size=1024 -cpu max,-erms,-la57 -smp 1 -m 5G \
    -kernel "$folder/vmlinuz" -initrd "$folder/initramfs" \
    -append "console=ttyS0 quiet loglevel=2 panic=-1 mitigations=off apparmor=0 audit=0 tsc=reliable init_on_alloc=0" \
    -drive "if=virtio,format=raw,cache=unsafe,discard=unmap,file=${scratch//,/,,}" \
    -virtfs "local,path=/,mount_tag=host,readonly=on,$share" \
    -virtfs "local,path=${job//,/,,},mount_tag=job,$share" </dev/null || true
  [[ -f $job/status ]] || die "the guest ended before its command did"
  return "$(cat "$job/status")"
}
