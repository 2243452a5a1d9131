#include "machine/transfer.hpp"

#include <csignal>

#include "machine/command.hpp"

namespace roost::machine {
namespace {

class Download final : public ByteSource {
 public:
  Download(Hold hold, std::unique_ptr<ByteStream> stream) : hold_(std::move(hold)), stream_(std::move(stream)) {}

  Task<std::size_t> read(std::span<char> into) override {
    while (pending_.empty() && stream_) {
      auto record = co_await wire::read_record(*stream_);
      if (record && record->kind == wire::RecordKind::out) {
        pending_ = std::move(record->payload);
      } else if (record && record->kind == wire::RecordKind::reply) {
        stream_.reset();
      } else {
        fail(ErrorKind::disconnected, "the machine could not read the whole file");
      }
    }
    const auto size = pending_.copy(into.data(), into.size());
    pending_.erase(0, size);
    co_return size;
  }

 private:
  Hold hold_;
  std::unique_ptr<ByteStream> stream_;
  std::string pending_;
};

Task<> send_contents(ByteSource& contents, ByteSink& guest) {
  std::string buffer(60 << 10, '\0');
  for (std::size_t size = 1; size > 0;) {
    size = co_await contents.read(buffer);
    try {
      co_await guest.write(wire::encode_record(wire::RecordKind::out, {buffer.data(), size}));
    } catch (const Error&) {
      // The guest has given up, and its reply says why.
      break;
    }
  }
  co_await forever();
}

Task<> collect(Command& command, const Spec& spec, ByteSink* output) {
  std::string complaints;
  co_await command.follow(0);
  while (true) {
    const auto next = co_await command.read();
    if (const auto* exit = std::get_if<wire::Exit>(&next)) {
      if (exit->code == 0) co_return;
      if (exit->limit) throw Error(ErrorKind::conflict, spec.explain(*exit->limit));
      fail(ErrorKind::conflict, "the folder could not be copied: {}", printable(trim(complaints), 600));
    }
    if (const auto* printed = std::get_if<Printed>(&next)) {
      if (printed->is_error && complaints.size() < 1000) complaints += printed->bytes;
      if (!printed->is_error && output != nullptr) co_await output->write(printed->bytes);
    }
    co_await command.acknowledge(command.offset());
  }
}

Task<> kill_unless(Command& command, const bool& finished) {
  if (!finished) co_await within(2s, "ending tar", command.signal(SIGKILL));
}

Task<> run_tar(std::shared_ptr<Machine> machine, wire::FilePath folder, std::string script, ByteSource* input,
               ByteSink* output) {
  const auto spec = machine->record().spec;
  auto command = co_await Command::on(machine, CommandId::generate());
  co_await command.start({.argv = {"sh", "-c", script, "sh", fs::path("/workspace") / folder.path},
                          .user = folder.user,
                          .directory = "/",
                          .input = input != nullptr,
                          .overflow = wire::Overflow::block});
  bool finished = false;
  const auto transfer = [&]() -> Task<> {
    co_await race(collect(command, spec, output), input != nullptr ? feed(command, *input) : forever());
    finished = true;
  };
  co_await finally(transfer(), kill_unless(command, finished));
}

}  // namespace

Task<wire::FileDetails> inspect_file(Machine& machine, wire::FilePath file) {
  const auto access = co_await machine.use();
  co_return co_await access.guest->call(wire::InspectFile{file});
}

Task<> remove_file(Machine& machine, wire::FilePath file) {
  const auto access = co_await machine.use();
  co_await access.guest->call(wire::RemoveFile{file});
}

Task<wire::FileEntry> upload_file(Machine& machine, wire::WriteFile file, ByteSource& contents) {
  const auto access = co_await machine.use();
  const auto stream = co_await access.guest->open(file);
  wire::FileEntry written;
  const auto hear_result = [&]() -> Task<> { written = co_await wire::read_reply<wire::FileEntry>(*stream); };
  co_await race(send_contents(contents, *stream), hear_result());
  co_return written;
}

Task<std::shared_ptr<ByteSource>> download_file(Machine& machine, wire::FilePath file) {
  const auto access = co_await machine.use();
  auto stream = co_await access.guest->open(wire::ReadFile{file});
  co_await wire::read_reply<wire::FileInfo>(*stream);
  co_return std::make_shared<Download>(access.hold, std::move(stream));
}

Task<> upload_folder(std::shared_ptr<Machine> machine, wire::FilePath folder, ByteSource& tar) {
  return run_tar(std::move(machine), std::move(folder), R"(mkdir -p "$1" && cd "$1" && exec tar -x --no-same-owner)",
                 &tar, nullptr);
}

Task<> download_folder(std::shared_ptr<Machine> machine, wire::FilePath folder, ByteSink& tar) {
  return run_tar(std::move(machine), std::move(folder), R"(cd "$1" && exec tar -c .)", nullptr, &tar);
}

}  // namespace roost::machine
