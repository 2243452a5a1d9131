# Node, Python, Go, a C and C++ compiler, gh and Docker. See docs/recipes.md.
FROM standard

# Debian and Ubuntu split Docker's client and name its Compose plug-in differently. No service starts during the build.
RUN printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d \
 && chmod 755 /usr/sbin/policy-rc.d \
 && apt-get update \
 && if apt-cache pkgnames docker-compose | grep -qx docker-compose-v2; \
    then clients=docker-compose-v2; else clients='docker-cli docker-compose'; fi \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential docker-buildx docker.io gh golang-go iptables nodejs npm pkg-config python-is-python3 \
      python3-dev ripgrep $clients \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /usr/sbin/policy-rc.d

# Docker starts when its socket is first used. /etc/roost/containers asks Roost for the kernel modules, the disk and
# the network that it needs.
RUN systemctl --root=/ disable docker.service containerd.service \
 && systemctl --root=/ enable docker.socket \
 && usermod --append --groups docker user \
 && mkdir -p /etc/docker /etc/roost /var/lib/containerd /var/lib/docker \
 && touch /etc/roost/containers

# For `docker run --init`, runc must be able to change the flags of the mount that holds that program, and the tenant
# can do so only on a mount of its own.
RUN mkdir -p /etc/systemd/system/docker.service.d \
 && printf '%s\n' '[Service]' \
      'ExecStartPre=-/bin/mount --mkdir --onlyonce -t tmpfs -o mode=755,size=4m tmpfs /run/docker-init' \
      'ExecStartPre=-/bin/sh -c "cp $$(PATH=$$PATH:/usr/libexec/docker command -v docker-init) /run/docker-init"' \
      > /etc/systemd/system/docker.service.d/roost.conf \
 && echo '{"init-path": "/run/docker-init/docker-init", "ip6tables": false, "log-driver": "local"}' \
      > /etc/docker/daemon.json
