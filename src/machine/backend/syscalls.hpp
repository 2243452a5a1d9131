#pragma once

#include <array>

namespace roost::machine {

/// System calls that neither a VMM nor a container gets: they reach parts of the host's kernel that no namespace
/// covers, or that have a long record of exploits. They fail with ENOSYS, which programs know how to fall back from.
inline constexpr std::array forbidden_syscalls{"acct",
                                               "add_key",
                                               "bpf",
                                               "clock_settime",
                                               "delete_module",
                                               "finit_module",
                                               "init_module",
                                               "io_uring_enter",
                                               "io_uring_register",
                                               "io_uring_setup",
                                               "ioperm",
                                               "iopl",
                                               "kexec_file_load",
                                               "kexec_load",
                                               "keyctl",
                                               "open_by_handle_at",
                                               "perf_event_open",
                                               "quotactl",
                                               "request_key",
                                               "settimeofday",
                                               "swapoff",
                                               "swapon",
                                               "syslog",
                                               "userfaultfd"};

}  // namespace roost::machine
