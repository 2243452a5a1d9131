"""The baselines of waking: QEMU and runc, driven by a plain script with nothing of Roost's in between."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import IMAGES, ROOT

INIT = """#!/busybox sh
/busybox mkdir -p /dev /base /disk /root
/busybox mount -t devtmpfs none /dev
for name in virtio_mmio virtio_blk libcrc32c erofs overlay; do /busybox insmod /modules/*-$name.ko; done
/busybox mount -t erofs -o ro /dev/vda /base
/busybox mount -t ext4 /dev/vdb /disk
/busybox mkdir -p /disk/upper /disk/work
/busybox mount -t overlay -o lowerdir=/base,upperdir=/disk/upper,workdir=/disk/work none /root
exec 3<>/dev/vport0p1
/busybox chroot /root /bin/sh -c 'echo hi' >&3
while :; do /busybox cat <&3 >&3; done
"""


def busybox() -> Path:
    return next(path for path in (ROOT / "build/busybox-static").glob("**/bin/busybox") if path.is_file())


def cpio_entry(name: str, data: bytes) -> bytes:
    fields = [0, 0o100755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0]
    head = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)


def blob(digest: dict[str, str]) -> Path:
    return IMAGES / "blobs" / digest["sha256"]


class Qemu:
    """A guest with Roost's kernel, kernel options and base image, which does the least that `echo hi` takes."""

    def __init__(self, folder: Path, kernel_options: str) -> None:
        self.folder = folder
        self.kernel_options = kernel_options
        self.kernel = json.loads((IMAGES / "names/kernel.json").read_text())
        self.base = blob(json.loads((IMAGES / "names/default.image.json").read_text())["root"])
        own = cpio_entry("init", INIT.encode()) + cpio_entry("busybox", busybox().read_bytes())
        (folder / "initramfs").write_bytes(blob(self.kernel["modules"]).read_bytes() + own)

    @contextlib.contextmanager
    def running(self, *extra: str | Path) -> Iterator[tuple[socket.socket, "Monitor"]]:
        pairs = [socket.socketpair() for _ in range(2)]
        channel, control = (theirs.fileno() for _, theirs in pairs)
        options = f"""-nodefaults -no-user-config -display none -no-reboot -serial null
            -M microvm,acpi=on,pit=on,pic=on,rtc=on,memory-backend=ram -m 1024 -smp 2
            -object memory-backend-file,id=ram,size=1024M,mem-path=ram,share=on
            -accel tcg,thread=multi,tb-size=256 -cpu max,-erms
            -chardev socket,id=control,fd={control} -mon chardev=control,mode=control
            -chardev socket,id=channel,fd={channel} -device virtio-serial-device -device virtserialport,chardev=channel
            -drive if=none,id=a,format=raw,read-only=on,file.locking=off,file={self.base}
            -drive if=none,id=b,format=raw,file=disk
            -device virtio-blk-device,drive=a -device virtio-blk-device,drive=b"""
        argv = ["qemu-system-x86_64", *options.split(), *extra]
        with subprocess.Popen(argv, cwd=self.folder, pass_fds=[channel, control, *self.passed]) as process:
            try:
                for ours, theirs in pairs:
                    theirs.close()
                    ours.settimeout(60)
                yield pairs[0][0], Monitor(pairs[1][0])
            finally:
                process.kill()
                for ours, _ in pairs:
                    ours.close()

    passed: tuple[int, ...] = ()

    def boot(self) -> float:
        """Seconds until `echo hi` has run. It leaves a snapshot."""
        for name in ("ram", "disk"):
            (self.folder / name).unlink(missing_ok=True)
        subprocess.run(["/sbin/mke2fs", "-qt", "ext4", self.folder / "disk", "256M"], check=True, capture_output=True)
        start = time.perf_counter()
        kernel = ["-kernel", str(blob(self.kernel["vmlinux"])), "-initrd", "initramfs", "-append", self.kernel_options]
        with self.running(*kernel) as (channel, monitor):
            if channel.recv(3) != b"hi\n":
                raise RuntimeError("the bare guest did not boot")
            took = time.perf_counter() - start
            channel.sendall(b"x")
            channel.recv(1)
            monitor.begin()
            monitor.call("migrate-set-parameters", {"max-bandwidth": 1 << 40})
            monitor.call("stop")
            monitor.migrate("migrate", "exec:cat > state")
        return took

    def restore(self) -> float:
        """Seconds until that snapshot echoes on its channel."""
        start = time.perf_counter()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.passed = (theirs.fileno(),)
            ours.sendall((self.folder / "state").read_bytes())
            ours.shutdown(socket.SHUT_WR)
            with self.running("-incoming", "defer") as (channel, monitor):
                self.passed = ()
                monitor.begin()
                monitor.migrate("migrate-incoming", f"fd:{theirs.fileno()}")
                monitor.call("cont")
                channel.sendall(b"x")
                channel.recv(1)
                return time.perf_counter() - start


class Monitor:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.lines = connection.makefile()
        self.migration = ""

    def begin(self) -> None:
        self.call("qmp_capabilities")
        wanted = [{"capability": name, "state": True} for name in ("x-ignore-shared", "events")]
        self.call("migrate-set-capabilities", {"capabilities": wanted})

    def read(self) -> bool:
        message = json.loads(self.lines.readline())
        if message.get("event") == "MIGRATION":
            self.migration = message["data"]["status"]
        if "error" in message or self.migration == "failed":
            raise RuntimeError(f"QEMU said {message}")
        return "return" in message

    def call(self, command: str, arguments: dict[str, object] | None = None) -> None:
        self.connection.sendall(json.dumps({"execute": command, "arguments": arguments or {}}).encode())
        while not self.read():
            pass

    def migrate(self, command: str, uri: str) -> None:
        self.call(command, {"uri": uri})
        while self.migration != "completed":
            self.read()


class Runc:
    """Containers of runc's default configuration, whose root is a folder with a static shell."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runc = [shutil.which("runc") or "/usr/sbin/runc", "--root", str(folder / "containers")]
        (folder / "rootfs/bin").mkdir(parents=True)
        shutil.copy(busybox(), folder / "rootfs/bin/sh")
        subprocess.run([*self.runc, "spec"], cwd=folder, check=True)
        self.configure("read line")
        self.kept = subprocess.Popen([*self.runc, "run", f"{folder.name}-kept"], cwd=folder, stdin=subprocess.PIPE)
        while b"running" not in subprocess.run([*self.runc, "list"], capture_output=True).stdout:
            if self.kept.poll() is not None:
                raise RuntimeError("runc could not run a container")
        self.configure("echo hi")

    def configure(self, script: str) -> None:
        config = json.loads((self.folder / "config.json").read_text())
        config["process"] |= {"terminal": False, "args": ["sh", "-c", script]}
        (self.folder / "config.json").write_text(json.dumps(config))

    def timed(self, *arguments: str) -> float:
        start = time.perf_counter()
        output = subprocess.check_output([*self.runc, *arguments], cwd=self.folder, stdin=subprocess.DEVNULL)
        if output != b"hi\n":
            raise RuntimeError("the command printed something else")
        return time.perf_counter() - start

    def run(self) -> float:
        return self.timed("run", f"{self.folder.name}-new")

    def exec(self) -> float:
        return self.timed("exec", f"{self.folder.name}-kept", "sh", "-c", "echo hi")

    def close(self) -> None:
        self.kept.communicate(b"\n")
