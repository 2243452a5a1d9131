#pragma once

// Files and folders, into and out of a machine. Each call wakes it.

#include "machine/machine.hpp"

namespace roost::machine {

Task<wire::FileDetails> inspect_file(Machine& machine, wire::FilePath file);
Task<> remove_file(Machine& machine, wire::FilePath file);

/// The file is replaced only if all of `contents` arrives.
Task<wire::FileEntry> upload_file(Machine& machine, wire::WriteFile file, ByteSource& contents);

/// Fails at once if the file cannot be read; the source throws if it is cut short.
Task<std::shared_ptr<ByteSource>> download_file(Machine& machine, wire::FilePath file);

// Folders travel as tar archives, by the machine's own `tar`.

Task<> upload_folder(std::shared_ptr<Machine> machine, wire::FilePath folder, ByteSource& tar);
Task<> download_folder(std::shared_ptr<Machine> machine, wire::FilePath folder, ByteSink& tar);

}  // namespace roost::machine
