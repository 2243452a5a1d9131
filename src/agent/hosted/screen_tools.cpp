#include "agent/hosted/screen_tools.hpp"

#include <set>

#include "agent/desktop_tools.hpp"

namespace roost::agent {
namespace {

using model::PartKind;

constexpr std::size_t most_screenshots = 5;
constexpr std::size_t kept_screenshots = 2;

Task<machine::Outfit> outfit_of(const Services& services, const session::Turn& turn) {
  if (const auto machine = turn.machine()) co_return machine->record().outfit;
  const auto& session = turn.session();
  try {
    machine::Spec spec;
    spec.image = session.machine_spec.image;
    auto outfit = (co_await services.machines.prepare(session.owner, spec, machine::Machines::Spare::unwanted)).outfit;
    if (session.grants.project) session.grants.project->add_to(outfit);
    co_return outfit;
  } catch (const Error&) {
    // Its image has gone, which the first tool that needs a machine will say.
    co_return machine::Outfit();
  }
}

Task<Result> look(const Use& use) {
  const auto [machine, access] = co_await use.wake();
  const project::Desktop desktop(machine);
  const auto png = co_await desktop.screenshot();
  const auto file = co_await use.services.sessions.attachments().add(use.turn.session().id, use.id<FileId>("f_"),
                                                                     "screenshot.png", png);
  co_return Result{
      .text = fmt::format("The screen, of {}x{} pixels, follows.", desktop.size().width, desktop.size().height),
      .files = {file_part(file)}};
}

Task<Result> act(const Use& use) {
  if (!use.progress().is_null()) fail(ErrorKind::gone, "the server restarted");
  const auto [machine, access] = co_await use.wake();
  use.progress() = true;
  co_await use.journal.flush();
  co_return Result{co_await call_desktop_tool(project::Desktop(machine), use.action.name, use.input.json())};
}

/// The places of the messages that still hold one.
std::vector<std::size_t> find_screenshots(const std::vector<model::Message>& messages) {
  std::set<std::string_view> calls;
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const auto& parts = messages[at].parts;
    for (const auto& part : parts) {
      if (part.kind == PartKind::call && part.name == screenshot_tool) calls.insert(part.id);
    }
    if (parts.size() == 2 && calls.contains(parts[0].id) && parts[1].kind == PartKind::file) places.push_back(at);
  }
  return places;
}

}  // namespace

Task<std::vector<Tool>> screen_tools(const Services& services, const session::Turn& turn) {
  std::vector<Tool> tools;
  if (!project::has_desktop(co_await outfit_of(services, turn))) co_return tools;
  for (const auto& tool : desktop_tools(Picture::attached)) {
    const bool only_looks = tool.name == screenshot_tool;
    tools.push_back({.name = tool.name,
                     .kind = only_looks ? "read" : "other",
                     .description = tool.description,
                     .run = only_looks ? look : act,
                     .is_exempt = only_looks,
                     .schema = tool.input_schema});
  }
  co_return tools;
}

void forget_old_screenshots(Journal& journal) {
  const auto places = find_screenshots(journal.messages);
  if (places.size() <= most_screenshots) return;
  auto messages = std::move(journal.messages);
  for (const auto at : std::span(places).first(places.size() - kept_screenshots)) {
    messages[at].parts.pop_back();
    messages[at].parts[0].text = "[An old screenshot, which is no longer shown]";
  }
  journal.replace(std::move(messages));
}

}  // namespace roost::agent
