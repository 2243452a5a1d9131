"""Nomad's settings for a cluster that asks nothing of the world."""

from pathlib import Path

from cluster.network import ADDRESSES, HUB
from harness import ROOT

PROGRAM = ROOT / "build/nomad/bin/nomad"
URL = f"http://{ADDRESSES[HUB]}:4646"

ANY = """
name                 = "{node}"
data_dir             = "{folder}/data"
bind_addr            = "{address}"
disable_update_check = true

consul {{
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
"""

SERVER = """
server {
  enabled          = true
  bootstrap_expect = 1

  default_scheduler_config {
    memory_oversubscription_enabled = true
  }
}
"""

# The four that are denied first would each probe a cloud's metadata address.
CLIENT = """
client {{
  enabled           = true
  servers           = ["{hub}:4647"]
  network_interface = "eth0"
  cpu_total_compute = 4000
  no_host_uuid      = true

  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100

  meta {{
    roost = "{role}"
  }}

  options = {{
    "fingerprint.denylist" = "env_aws,env_azure,env_digitalocean,env_gce,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }}
}}
"""


def agent_command(node: str, folder: Path) -> list[str | Path]:
    text = ANY.format(node=node, folder=folder, address=ADDRESSES[node])
    role = "server" if node.startswith("s") else "worker"
    (folder / "agent.hcl").write_text(text + (SERVER if node == HUB else CLIENT.format(hub=ADDRESSES[HUB], role=role)))
    shipped = [] if node == HUB else [f"-config={ROOT}/deploy/nomad/client.hcl"]
    return [PROGRAM, "agent", f"-config={folder}/agent.hcl", *shipped]
