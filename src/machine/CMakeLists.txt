roost_folder(machine
  SOURCES
    backend/container/container.cpp backend/container/loop_device.cpp backend/container/oci_config.cpp
    backend/qemu/command_line.cpp backend/qemu/qemu.cpp backend/qemu/qmp.cpp backend/qemu/sandbox.cpp
    backend/supervisor.cpp
    backends.cpp capacity.cpp checkpoints.cpp command.cpp disk.cpp guest.cpp hooks.cpp housekeeper.cpp launcher.cpp
    machine.cpp machine_copies.cpp machine_faults.cpp machines.cpp record.cpp seal.cpp spec.cpp startup.cpp transfer.cpp
  USES image wire
  LINKS ${SECCOMP}
  TESTS backend/container/oci_config_test.cpp backend/qemu/command_line_test.cpp seal_test.cpp)
