#include "api/memory_routes.hpp"
#include "memory/search/search.hpp"

namespace roost::api {
namespace {

using namespace memory;

constexpr std::size_t most_problems_in_text = 200;

std::string note_in(const http::Request& request) {
  const auto& query = request.target().query;
  if (!query.contains("note")) fail(ErrorKind::invalid, "give the note's path, id or alias");
  return query.at("note");
}

void add_embedding_routes(Router& router, Search& search) {
  router.add("GET", "/memory/embeddings", "Describe the embeddings endpoint, and how many notes await it")
      .reply([&](Call& call) { return search.embedding_status(call.caller.user); });

  router.add("PUT", "/memory/embeddings", "Make search hybrid, with an OpenAI-compatible endpoint")
      .takes<EndpointRequest>()
      .reply([&](Call& call) -> Task<EmbeddingStatus> {
        co_await search.set_endpoint(call.caller, co_await call.body<EndpointRequest>());
        co_return co_await search.embedding_status(call.caller.user);
      });

  router.add("DELETE", "/memory/embeddings", "Search by words alone").reply([&](Call& call) -> Task<EmbeddingStatus> {
    co_await search.remove_endpoint(call.caller.user);
    co_return co_await search.embedding_status(call.caller.user);
  });
}

}  // namespace

void add_search_routes(Router& router, memory::Search& search) {
  const std::string note = "Its path, id, alias or file name.";
  router.add("GET", "/memory/search", "Find notes, best first, each with its best passage")
      .query("q", "Any text.")
      .query("folder", "Only below this folder.")
      .query("type", "Only notes of this type.")
      .query("since", "Only notes dated then or later: a day, a month or a year.")
      .query("until", "Only notes dated then or earlier.")
      .query("after", "The `next` of the page before.")
      .query("limit", "How many; 10 by default.")
      .reply([&](Call& call) { return search.find({call.caller.user}, Query::parse(call.request.target().query)); });

  router.add("GET", "/memory/note", "Give a note's path and text")
      .query("note", note)
      .query("commit", "As it was there.")
      .reply([&](Call& call) { return search.show({call.caller.user}, note_in(call.request), call.query("commit")); });

  router.add("GET", "/memory/links", "List a note's links, and those that lead to it")
      .query("note", note)
      .reply([&](Call& call) { return search.links({call.caller.user}, note_in(call.request)); });

  router.add("GET", "/memory/lint", "List broken links, bad front matter, duplicate ids and conflicts")
      .reply([&](Call& call) -> Task<store::Page<Problem>> {
        co_return store::Page<Problem>{co_await search.lint({call.caller.user})};
      });

  add_embedding_routes(router, search);
}

Task<std::string> answer_memory_query(const memory::Memory& memory, UserId owner, memory::Folders folders,
                                      http::Request& request) {
  const Reach reach{std::move(owner), std::move(folders)};
  const auto& action = request.target().segments.back();
  if (action == "search") {
    const auto page = co_await memory.search.find(reach, Query::parse(request.target().query));
    co_return page.items.empty() ? "No note matches." : to_text(page.items);
  }
  if (action == "show") co_return (co_await memory.search.show(reach, note_in(request))).text;
  if (action == "links") co_return to_text(co_await memory.search.links(reach, note_in(request)));
  if (action != "lint") fail(ErrorKind::not_found, "there is no such command");
  auto problems = co_await memory.search.lint(reach);
  const auto more = problems.size() - std::min(problems.size(), most_problems_in_text);
  problems.resize(problems.size() - more);
  co_return to_text(problems) + (more > 0 ? fmt::format("And {} more.", more) : "");
}

}  // namespace roost::api
