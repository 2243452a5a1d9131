# The servers: one on each client that is marked for it. Any answers any request.

variable "roost" {
  description = "The program, on each host"
  default     = "/usr/bin/roost"
}

variable "home" {
  description = "It holds only copies, but for work that memory has refused"
  default     = "/var/lib/roost-server"
}

job "roost-servers" {
  type = "system"

  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "server"
  }

  group "server" {
    network {
      port "http" { static = 7420 }
      port "fleet" { static = 7418 }
    }

    service {
      provider = "nomad"
      name     = "roost"
      port     = "http"

      check {
        type     = "tcp"
        interval = "5s"
        timeout  = "2s"
      }
    }

    # A leader that cannot renew its lease ends, and comes back as a follower.
    restart {
      mode     = "delay"
      attempts = 60
      interval = "2m"
      delay    = "1s"
    }

    task "roost" {
      driver       = "raw_exec"
      kill_timeout = "1m"

      config {
        command = var.roost
        args    = ["up", "--role", "server"]
      }

      # With this it reads the workers' registrations, through the task's own socket.
      identity {
        env = true
      }

      env {
        ROOST_HOME          = var.home
        ROOST_LISTEN        = "${NOMAD_ADDR_http}"
        ROOST_FLEET_LISTEN  = "${NOMAD_ADDR_fleet}"
        ROOST_NOMAD_ADDRESS = "unix:${NOMAD_SECRETS_DIR}/api.sock"
      }

      # Each item of the job's variable is a setting: the item fleet_key becomes ROOST_FLEET_KEY.
      template {
        destination = "secrets/settings"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/roost-servers" }}{{ range .Tuples }}
          ROOST_{{ .K | toUpper }}={{ .V | toJSON }}
          {{ end }}{{ end }}
        EOT
      }

      resources {
        memory     = 512
        memory_max = -1
      }
    }
  }
}
