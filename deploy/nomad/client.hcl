# What each Nomad client needs beside its own settings. Set meta.roost to "server" or "worker", or to both with a comma.

client {
  # A worker ends only once its machines are moved away.
  max_kill_timeout = "15m"
}

# Roost confines its machines itself, and they must outlive a restart of its task.
plugin "raw_exec" {
  config {
    enabled = true
  }
}
