# The workers: one on each client that is marked for it.

variable "roost" {
  description = "The program, on each host"
  default     = "/usr/bin/roost"
}

variable "home" {
  description = "It holds the machines' disks, so it must outlast the allocation"
  default     = "/var/lib/roost-worker"
}

job "roost-workers" {
  type = "system"

  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "worker"
  }

  update {
    max_parallel = 1
  }

  group "worker" {
    network {
      port "fleet" { static = 7419 }
    }

    service {
      provider = "nomad"
      name     = "roost-worker"
      port     = "fleet"
    }

    # It is the lease that decides whether a worker that is cut off keeps its machines.
    disconnect {
      lost_after = "24h"
      replace    = false
    }

    restart {
      mode     = "delay"
      attempts = 60
      interval = "2m"
      delay    = "1s"
    }

    task "roost" {
      driver = "raw_exec"

      # At this signal it is drained, so `nomad node drain` loses nothing.
      kill_signal  = "SIGINT"
      kill_timeout = "15m"

      config {
        command = var.roost
        args    = ["up", "--role", "worker"]
      }

      env {
        ROOST_HOME         = var.home
        ROOST_NODE_NAME    = "${node.unique.name}"
        ROOST_FLEET_LISTEN = "${NOMAD_ADDR_fleet}"
      }

      # Each item of the job's variable is a setting: the item fleet_key becomes ROOST_FLEET_KEY.
      template {
        destination = "secrets/settings"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/roost-workers" }}{{ range .Tuples }}
          ROOST_{{ .K | toUpper }}={{ .V | toJSON }}
          {{ end }}{{ end }}
        EOT
      }

      # Its machines' RAM is bounded by ram_limit.
      resources {
        memory     = 512
        memory_max = -1
      }
    }
  }
}
