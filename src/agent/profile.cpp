#include "agent/profile.hpp"

#include "base/peek.hpp"

namespace roost::agent {
namespace {

constexpr std::size_t largest_text = 256 << 10;

/// Never through a link, which could lead to any file of the host.
bool is_of_type(const fs::path& path, fs::file_type type) {
  return fs::symlink_status(path).type() == type;
}

std::optional<std::string> read_text(const fs::path& root, const fs::path& file) {
  if (!is_of_type(file, fs::file_type::regular)) return std::nullopt;
  const auto name = printable(file.lexically_relative(root).string());
  if (fs::file_size(file) > largest_text) fail(ErrorKind::too_large, "{} is over 256K", name);
  auto text = read_file(file);
  if (text.find('\0') != std::string::npos) fail(ErrorKind::invalid, "{} is not UTF-8; save it as that", name);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return replace_all(to_utf8(text), "\r\n", "\n");
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  if (!is_of_type(folder, fs::file_type::directory)) return {};
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

/// The front matter and the rest.
std::pair<std::string, std::string> split_front_matter(const std::string& text) {
  const auto end = text.starts_with("---\n") ? text.find("\n---", 3) : std::string::npos;
  if (end == std::string::npos) return {"", text};
  return {text.substr(3, end - 3), std::string(trim(text.substr(end + 4)))};
}

/// Only a model reads it, so its quotes and folds can stay as they are.
std::string description_in(const std::string& front_matter) {
  std::string description;
  bool is_inside = false;
  for (const auto& line : split(front_matter, '\n')) {
    const bool begins = line.starts_with("description:");
    is_inside = begins || (is_inside && line.starts_with(' '));
    if (is_inside) description += " " + std::string(trim(line.substr(begins ? 12 : 0)));
  }
  return printable(trim(description), 1024);
}

Profile read_profile(const fs::path& root) {
  Profile profile;
  if (!fs::exists(fs::symlink_status(root / "AGENTS.md")) && is_of_type(root / "CLAUDE.md", fs::file_type::regular)) {
    fs::rename(root / "CLAUDE.md", root / "AGENTS.md");
  }
  profile.instructions = read_text(root, root / "AGENTS.md").value_or("");
  for (const auto& folder : entries_of(root / "skills")) {
    const auto text =
        is_of_type(folder, fs::file_type::directory) ? read_text(root, folder / "SKILL.md") : std::nullopt;
    if (!text) continue;
    const auto [front_matter, body] = split_front_matter(*text);
    profile.skills[printable(folder.filename().string())] = {description_in(front_matter), body};
  }
  for (const auto& file : entries_of(root / "commands")) {
    const auto text = file.extension() == ".md" ? read_text(root, file) : std::nullopt;
    if (text) profile.commands[printable(file.stem().string())] = split_front_matter(*text).second;
  }
  for (const char* name : {"mcp.json", ".mcp.json"}) {
    try {
      const auto text = read_text(root, root / name);
      if (!text) continue;
      const auto json = parse_json(*text);
      profile.mcp_servers.merge(from_json<std::map<std::string, McpSetting>>(Peek(json)["mcpServers"].json()));
    } catch (const Error& error) {
      fail(ErrorKind::invalid, R"({} must look like {{"mcpServers": {{"NAME": {{"command": …}}}}}}: {})", name,
           error.what());
    }
  }
  return profile;
}

std::string memory_briefing(const machine::Spec& spec) {
  if (spec.memory == machine::MemoryAccess::none) return "";
  std::string text =
      "The user's long-term memory is Markdown in git, at /memory. It outlives this machine, and their other agents "
      "share it. Search it before you ask them something; in the machine, that is `memory search WORDS`. ";
  text +=
      spec.memory_folders.empty()
          ? "Its README.md gives the conventions: entities/people, entities/projects, workstreams/active, knowledge. "
          : fmt::format("You have only these folders of it: {}. ", join(spec.memory_folders, ", "));
  return text + (spec.memory == machine::MemoryAccess::read_only
                     ? "You may read it, and not change it.\n"
                     : "Write there what a later agent would want to know, rather than in any memory of your own, and "
                       "never a secret. What you leave there is saved when your turn ends.\n");
}

}  // namespace

Task<Profile> Profiles::put(UserId owner, ByteSource& tar, Bytes limit) {
  Profile profile;
  co_await volumes_.put(owner, profile_volume, tar, limit, [&](const fs::path& root) { profile = read_profile(root); });
  co_await database_.write([&](store::Transaction& sql) {
    sql.execute("DELETE FROM profiles WHERE owner_id = ?", owner);
    sql.execute("INSERT INTO profiles (owner_id, profile) VALUES (?, ?)", owner, profile);
  });
  co_return profile;
}

Task<Profile> Profiles::get(UserId owner) const {
  co_return co_await database_.read([&](store::Transaction& sql) {
    const auto row = sql.query_one("SELECT profile FROM profiles WHERE owner_id = ?", owner);
    return row ? row->get<Profile>(0) : Profile();
  });
}

Task<> Profiles::equip(UserId owner, machine::Spec& machine) {
  if (std::ranges::count(co_await volumes_.list(owner), profile_volume, &image::Volume::name) == 0) {
    const auto empty = co_await offload([&] {
      const auto scratch = images_.scratch();
      fs::create_directory(scratch.path() / "empty");
      return image::build_volume(images_, scratch.path() / "empty");
    });
    co_await volumes_.assign(owner, profile_volume, empty);
  }
  if (std::ranges::count(machine.volumes, profile_volume) == 0) machine.volumes.push_back(profile_volume);
}

std::string briefing(const session::Facts& session) {
  std::string text =
      "You work in a Debian machine of your own, run by Roost, as `user` with passwordless sudo. Your files are in "
      "/workspace. The user may be away for hours, so finish what you can without them.\n"
      "Package registries are open to you. A connection to another host may wait for the user's approval; if it is "
      "refused, go on without it, and you will be told if they allow it later. A variable that holds a secret holds a "
      "stand-in, which works in HTTP headers for that secret's hosts: read it each time, and never save it.\n"
      "The command `tools` lists and calls the user's other tools.\n";
  text += memory_briefing(session.machine_spec);
  if (const auto& repository = session.grants.repository) {
    text += fmt::format("/workspace is a clone of {}. You may push its branch {}, and no other.\n", repository->url,
                        repository->branch);
  }
  return text;
}

std::string spoken_text(const session::Message& message) {
  auto text = message.text;
  if (message.role == "system") text = "[From Roost] " + text;
  if (message.source) text += fmt::format("\n\n[Sent by {}]", *message.source);
  for (const auto& file : message.files) text += fmt::format("\n\n[Attached: {}]", file.path_in_machine());
  return text;
}

session::Message expand_command(const Profile& profile, session::Message message) {
  const auto word = message.text.substr(0, message.text.find_first_of(" \n"));
  const auto command = word.starts_with('/') ? profile.commands.find(word.substr(1)) : profile.commands.end();
  if (command == profile.commands.end()) return message;
  const std::string arguments(trim(message.text.substr(word.size())));
  const auto& text = command->second;
  message.text = text.find("$ARGUMENTS") != std::string::npos ? replace_all(text, "$ARGUMENTS", arguments)
                                                              : text + "\n\n" + arguments;
  return message;
}

}  // namespace roost::agent
