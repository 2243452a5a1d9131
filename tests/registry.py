"""A real OCI registry on loopback, and a maker of small images."""

import gzip
import hashlib
import http.client
import io
import json
import socket
import subprocess
import tarfile
from contextlib import closing
from urllib.parse import urlsplit

from harness import ROOT, Process, wait_for

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def entry(name, data=b"", **fields):
    """`fields` are those of a TarInfo."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def directory(name, **fields):
    return entry(name, type=tarfile.DIRTYPE, **{"mode": 0o755} | fields)


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=target)


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def busybox():
    """A layer that is a whole root, with no account but root's."""
    program = next((ROOT / "build/busybox-static").glob("**/bin/busybox"))
    names = subprocess.check_output([program, "--list"], text=True).split()
    return tar(
        *map(directory, ("bin", "etc", "root")),
        directory("tmp", mode=0o1777),
        entry("bin/busybox", program.read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in names if name != "busybox"),
        entry("etc/passwd", b"root:x:0:0:root:/root:/bin/sh\n"),
        entry("etc/group", b"root:x:0:\n"),
    )


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def describe(media_type, data):
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def compress(layer, how):
    if how == "zstd":
        return subprocess.check_output(["zstd", "-c"], input=layer)
    return gzip.compress(layer, 1, mtime=0) if how == "gzip" else layer


class Image:
    def __init__(self, *layers, env=(), architecture="amd64", compression="gzip"):
        self.platform = {"os": "linux", "architecture": architecture}
        self.layers = [compress(layer, compression) for layer in layers]
        rootfs = {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}
        self.config = json.dumps(self.platform | {"config": {"Env": list(env)}, "rootfs": rootfs}).encode()
        layer_type = "application/vnd.oci.image.layer.v1.tar" + (f"+{compression}" if compression else "")
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": describe("application/vnd.oci.image.config.v1+json", self.config),
            "layers": [describe(layer_type, layer) for layer in self.layers],
        }
        self.manifest = json.dumps(manifest).encode()

    def blobs(self):
        return {digest_of(blob): blob for blob in (self.manifest, self.config, *self.layers)}

    def archive(self, *extra):
        """As an OCI layout. `extra` are further entries, which replace those of the same name."""
        return tar(
            entry("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
            entry("index.json", index_of(self)),
            *(entry("blobs/" + digest.replace(":", "/"), blob) for digest, blob in self.blobs().items()),
            *extra,
        )


def index_of(*images):
    manifests = [describe(MANIFEST, image.manifest) | {"platform": image.platform} for image in images]
    return json.dumps({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).encode()


class Registry:
    """It speaks plain HTTP at `address`."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        storage = {"filesystem": {"rootdirectory": str(folder / "registry")}}
        settings = folder / "registry.yml"
        settings.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": self.address}}))
        command = [ROOT / "build/docker-registry/usr/bin/docker-registry", "serve", settings]
        self.process = Process(command, env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self.is_ready, "the registry")

    def request(self, method, path, body=None, media_type="application/octet-stream"):
        with closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, {"Content-Type": media_type})
            response = connection.getresponse()
            said = response.read()
            assert response.status < 300, said
            return response.headers

    def is_ready(self):
        try:
            return self.request("GET", "/v2/")
        except OSError:
            return False

    def push(self, name, *images, tag="latest"):
        """Several images become an index. Gives the reference."""
        for image in images:
            for blob in (image.config, *image.layers):
                place = urlsplit(self.request("POST", f"/v2/{name}/blobs/uploads/")["Location"])
                self.request("PUT", f"{place.path}?{place.query}&digest={digest_of(blob)}", blob)
            self.request("PUT", f"/v2/{name}/manifests/{tag}", image.manifest, MANIFEST)
        if len(images) > 1:
            self.request("PUT", f"/v2/{name}/manifests/{tag}", index_of(*images), INDEX)
        return f"{self.address}/{name}:{tag}"

    def close(self):
        self.process.kill()
        self.process.wait()
