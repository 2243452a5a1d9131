#include "agent/hosted/edits.hpp"
#include "agent/hosted/ends.hpp"
#include "api/mcp/tools.hpp"
#include "machine/command.hpp"
#include "machine/transfer.hpp"

namespace roost::api::mcp {
namespace {

using machine::Machines;

/// Many clients give up on a call after a minute.
constexpr std::int64_t usual_timeout = 50;
constexpr Bytes largest_file = mebibytes(4);

std::shared_ptr<machine::Machine> machine_in(const Machines& machines, const UserId& owner, Peek input) {
  return machines.get(owner, MachineId::parse(input["machine"].text()));
}

std::string line_of(const machine::MachineInfo& one) {
  return fmt::format("{} {}, image {}, {} CPUs, {} of RAM{}", one.id, to_string(one.state), one.image, one.cpus,
                     to_string(one.ram), one.expires_at ? ", removed at " + to_string(*one.expires_at) : "");
}

Task<Answer> create(Machines& machines, const UserId& owner, Peek input) {
  auto spec = co_await machines.usual_spec(owner, input["image"] ? input["image"].text() : "default");
  if (input["ram"]) spec.ram = parse_bytes(input["ram"].text());
  if (input["lifetime"]) spec.lifetime = parse_duration(input["lifetime"].text());
  spec.disposable = spec.lifetime.has_value();
  co_return Answer{line_of((co_await machines.create(owner, spec))->info())};
}

Task<Answer> list(Machines& machines, const UserId& owner, Peek /*input*/) {
  std::vector<std::string> lines;
  std::ranges::transform(machines.list(owner), std::back_inserter(lines), line_of);
  co_return Answer{lines.empty() ? "There are no machines." : join(lines, "\n")};
}

Task<Answer> remove(Machines& machines, const UserId& owner, Peek input) {
  co_await machine_in(machines, owner, input)->remove("an MCP client asked for it");
  co_return Answer{"Removed."};
}

Task<> collect(machine::Command& command, agent::Ends& output, std::optional<wire::Exit>& exit) {
  for (co_await command.follow(0); !exit; co_await command.acknowledge(command.offset())) {
    const auto next = co_await command.read();
    if (const auto* printed = std::get_if<machine::Printed>(&next)) output.add(printed->bytes);
    if (const auto* lost = std::get_if<machine::Lost>(&next)) output.skip(lost->size.count, 0);
    if (const auto* ended = std::get_if<wire::Exit>(&next)) exit = *ended;
  }
}

Task<Answer> run(Machines& machines, const UserId& owner, Peek input) {
  const auto machine = machine_in(machines, owner, input);
  const std::chrono::seconds limit(
      std::clamp<std::int64_t>(input["timeout"].integer().value_or(usual_timeout), 1, 86'400));
  auto command = co_await machine::Command::on(machine, CommandId::generate());
  co_await command.start({.argv = {"bash", "-c", "--", input["command"].text()}, .ends_in_copies = true});
  agent::Ends output;
  std::optional<wire::Exit> exit;
  const auto end_if_running = [&]() -> Task<> {
    if (!exit && machine->link()) co_await within(10s, "ending the command", command.terminate());
  };
  co_await finally(race(collect(command, output, exit), sleep_for(limit)), end_if_running());

  Answer answer{output.text(), !exit || exit->code != 0};
  if (!exit) answer.text += "\n[It was ended at its timeout]";
  if (exit && exit->limit) answer.text += fmt::format("\n[{}]", machine->record().spec.explain(*exit->limit));
  if (exit && exit->code != 0) answer.text += fmt::format("\n[Exit code {}]", exit->code);
  co_return answer;
}

Task<Answer> read(Machines& machines, const UserId& owner, Peek input) {
  const auto file = co_await machine::download_file(*machine_in(machines, owner, input), {input["path"].text()});
  auto bytes = co_await read_all(*file, largest_file);
  if (auto type = session::media_type_of(bytes); type.starts_with("image/"))
    co_return Answer{std::move(bytes), false, std::move(type)};
  if (bytes.find('\0') != std::string::npos) fail(ErrorKind::invalid, "the file is neither text nor an image");
  co_return Answer{agent::page_of(bytes, input)};
}

Task<Answer> write(Machines& machines, const UserId& owner, Peek input) {
  const auto text = input["content"].text();
  StringSource contents(text);
  const auto file =
      co_await machine::upload_file(*machine_in(machines, owner, input), {{input["path"].text()}}, contents);
  co_return Answer{fmt::format("Wrote {} bytes to {}.", text.size(), file.path)};
}

}  // namespace

std::vector<Tool> machine_tools(Machines& machines) {
  const auto with = [&](auto action) { return std::bind_front(action, std::ref(machines)); };
  const agent::Parameter id{"machine", "string", "Its id, like m_4f0kq2x7hd9a", true};
  const agent::Parameter path{"path", "string", "A relative one starts at /workspace", true};
  return {
      {{.name = "machine_create",
        .description =
            "Makes an isolated Linux machine, with the user's memory at /memory, and gives its id. It sleeps "
            "when it is idle, and any use wakes it.",
        .parameters = {{"image", "string", "One of the user's images; by default Debian with git and Python"},
                       {"ram", "string", "Like 2G"},
                       {"lifetime", "string", "Like 2h: it is removed after that. Without it, it is kept"}}},
       Effect::adds,
       with(create)},
      {{.name = "machine_list", .description = "Lists the user's machines."}, Effect::reads, with(list)},
      {{.name = "machine_run",
        .description = "Runs a command with bash, in /workspace, as a user who has sudo, and gives its output. For a "
                       "server or a long job, use `nohup COMMAND >log 2>&1 &`.",
        .parameters = {id,
                       {"command", "string", "As it would be typed", true},
                       {"timeout", "integer", fmt::format("In seconds; {} by default", usual_timeout)}}},
       Effect::destroys,
       with(run)},
      {{.name = "machine_read_file",
        .description = "Reads a text file or an image in a machine.",
        .parameters =
            {id, path, {"offset", "integer", "The first line, from 1"}, {"limit", "integer", "How many lines"}}},
       Effect::reads,
       with(read)},
      {{.name = "machine_write_file",
        .description = "Makes or replaces a text file in a machine, and any folders that it needs.",
        .parameters = {id, path, {"content", "string", "All of its text", true}}},
       Effect::destroys,
       with(write)},
      {{.name = "machine_remove", .description = "Removes a machine and all its files, for good.", .parameters = {id}},
       Effect::destroys,
       with(remove)}};
}

}  // namespace roost::api::mcp
