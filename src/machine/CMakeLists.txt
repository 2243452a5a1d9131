roost_folder(machine
  SOURCES
    backend/container/container.cpp backend/container/loop_device.cpp backend/container/oci_config.cpp
    backend/firecracker/driver.cpp backend/firecracker/firecracker.cpp backend/firecracker/jail.cpp
    backend/qemu/command_line.cpp backend/qemu/qemu.cpp backend/qemu/qmp.cpp backend/qemu/sandbox.cpp
    backend/supervisor.cpp backend/vmm.cpp
    archives.cpp backends.cpp capacity.cpp checkpoints.cpp command.cpp crew.cpp disk.cpp guest.cpp hooks.cpp host.cpp
    hosts.cpp housekeeper.cpp launcher.cpp machine.cpp machine_copies.cpp machine_faults.cpp machine_moves.cpp
    machine_sleep.cpp machines.cpp metrics.cpp record.cpp seal.cpp spares.cpp spec.cpp startup.cpp transfer.cpp trim.cpp
    wake.cpp
  USES http image wire
  LINKS ${PROMETHEUS} ${SECCOMP}
  TESTS
    backend/container/oci_config_test.cpp backend/firecracker/driver_test.cpp backend/qemu/command_line_test.cpp
    seal_test.cpp)
