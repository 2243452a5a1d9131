"""A real S3 and STS server, on loopback."""

import socket
import subprocess
import urllib.request

import boto3
import botocore.config

from harness import ROOT, Process, wait_for
from online import SECRET

USER = "longlived"


class Minio:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.folder, self.url = folder, f"http://{self.address}"
        self.start()

    def start(self):
        env = {"HOME": str(self.folder), "MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
        env |= {name: "off" for name in ("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE")}
        command = [ROOT / "build/minio/bin/minio", "server", "--address", self.address, self.folder / "minio"]
        self.process = Process(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self.is_ready, "MinIO")

    def is_ready(self):
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(self.url + "/minio/health/cluster", timeout=5):
                return True
        except OSError:
            return False

    def close(self):
        self.process.kill()
        self.process.wait()

    def client(self, key=USER, secret=SECRET, token=None):
        config = botocore.config.Config(s3={"addressing_style": "path"}, proxies={}, retries={"max_attempts": 3})
        session = boto3.Session(key, secret, token, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.url, config=config)
