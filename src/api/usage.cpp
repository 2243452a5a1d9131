#include "api/agent_routes.hpp"

namespace roost::api {
namespace {

/// A price that is left out must not become 0.
struct PriceRequest {
  std::optional<double> input;
  std::optional<double> output;
  std::optional<double> cache_read;
  std::optional<double> cache_write;
};
BOOST_DESCRIBE_STRUCT(PriceRequest, (), (input, output, cache_read, cache_write))

}  // namespace

void add_usage_routes(Router& router, usage::Ledger& ledger, usage::Prices& prices) {
  using usage::PriceInfo;

  router.add("GET", "/usage", "Give the tokens used and their cost in US dollars, by model")
      .query("session", "Only those of this session.")
      .query("since", "Only those from this time on, in RFC 3339.")
      .reply([&](Call& call) -> Task<store::Page<usage::Total>> {
        const auto session = call.query("session");
        const auto since = call.query("since");
        co_return store::Page<usage::Total>{
            co_await ledger.totals(call.caller.user, session ? std::optional(SessionId::parse(*session)) : std::nullopt,
                                   since ? parse_time(*since) : Time())};
      });

  router.add("GET", "/prices", "List prices, in US dollars for a million tokens")
      .reply([&](Call& /*call*/) -> Task<store::Page<PriceInfo>> {
        co_return store::Page<PriceInfo>{co_await prices.list()};
      });

  router.add("PUT", "/prices/{model}", "Set a model's price, for calls from now on")
      .for_administrators(Route::Recording::by_handler)
      .takes<PriceRequest>()
      .reply([&](Call& call) -> Task<PriceInfo> {
        const auto given = co_await call.body<PriceRequest>();
        if (!given.input || !given.output) fail(ErrorKind::invalid, "a price needs input and output");
        co_return co_await prices.set(call.caller.user, call.path.at("model"),
                                      {*given.input, *given.output, given.cache_read, given.cache_write});
      });

  router.add("DELETE", "/prices/{model}", "Remove a price that was set")
      .for_administrators(Route::Recording::by_handler)
      .reply([&](Call& call) -> Task<Nothing> {
        co_await prices.remove(call.caller.user, call.path.at("model"));
        co_return Nothing{};
      });
}

}  // namespace roost::api
