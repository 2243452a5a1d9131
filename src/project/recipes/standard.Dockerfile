# A machine with systemd as its init. See docs/recipes.md.
FROM default

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bash ca-certificates curl dbus git iproute2 jq less nano openssh-client procps python3 python3-pip python3-venv \
      sudo systemd systemd-sysv unzip xz-utils \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*

# What the default image has, and another base may lack.
RUN { id user > /dev/null 2>&1 || useradd --create-home --shell /bin/bash user; } \
 && usermod --append --groups systemd-journal user \
 && echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' > /etc/sudoers.d/user \
 && chmod 440 /etc/sudoers.d/user \
 && install -d -o user -g "$(id -g user)" /workspace \
 && echo roost > /etc/hostname \
 && printf '127.0.0.1 localhost roost\n::1 localhost\n' > /etc/hosts \
 && printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' > /etc/pip.conf

# Roost has already made the mounts, the devices, the clock and the identity, and /tmp stays on the disk. The timers
# would keep an idle machine busy.
RUN cd /etc/systemd/system \
 && for unit in \
      apt-daily.timer apt-daily-upgrade.timer console-getty.service dev-hugepages.mount dev-mqueue.mount \
      dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer getty.target getty-static.service \
      kmod-static-nodes.service ldconfig.service modprobe@.service motd-news.timer proc-sys-fs-binfmt_misc.automount \
      sys-fs-fuse-connections.mount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
      systemd-binfmt.service systemd-firstboot.service systemd-journal-catalog-update.service \
      systemd-journal-flush.service systemd-logind.service systemd-machine-id-commit.service \
      systemd-modules-load.service systemd-pstore.service systemd-random-seed.service systemd-remount-fs.service \
      systemd-sysctl.service systemd-sysusers.service systemd-tmpfiles-clean.timer \
      systemd-tmpfiles-setup-dev.service systemd-tmpfiles-setup-dev-early.service systemd-update-done.service \
      systemd-update-utmp.service systemd-update-utmp-runlevel.service systemd-user-sessions.service tmp.mount; \
    do ln -sf /dev/null "$unit"; done \
 && ln -sf /lib/systemd/system/multi-user.target default.target \
 && mkdir -p /etc/systemd/system-generators /etc/tmpfiles.d \
 && for generator in /lib/systemd/system-generators/*; \
    do ln -sf /dev/null "/etc/systemd/system-generators/$(basename "$generator")"; done \
 && rm -f /etc/systemd/system-generators/systemd-sysv-generator \
 && ln -sf /dev/null /etc/tmpfiles.d/systemd-nologin.conf \
 && echo 'd /tmp 1777 root root -' > /etc/tmpfiles.d/tmp.conf

# When memory runs out, services go before systemd does. A journal in /run is still found after a fork has changed the
# machine's id.
RUN mkdir -p /etc/systemd/system.conf.d /etc/systemd/journald.conf.d \
 && printf '%s\n' '[Manager]' 'DefaultOOMScoreAdjust=500' 'DefaultTimeoutStopSec=15s' 'DefaultTasksMax=75%' \
      'DefaultEnvironment=LANG=C.UTF-8 NODE_EXTRA_CA_CERTS=/etc/roost/authorities.pem' \
      > /etc/systemd/system.conf.d/roost.conf \
 && printf '%s\n' '[Journal]' 'Storage=volatile' 'RuntimeMaxUse=16M' 'ReadKMsg=no' \
      > /etc/systemd/journald.conf.d/roost.conf

# A start is done when descriptor 3 closes, which the first line delays until systemd's sockets listen. Watchdogs would
# take a pause for a hang.
RUN mkdir -p /etc/roost \
 && printf '%s\n' '#!/bin/sh' \
      '(until [ -S /run/systemd/private ]; do sleep 0.2; done; systemctl start basic.target; true) &' \
      'exec /lib/systemd/systemd --service-watchdogs=no 3>&-' > /etc/roost/init \
 && chmod 755 /etc/roost/init
