#include "gateway/policy.hpp"

#include <gtest/gtest.h>

namespace roost::gateway {
namespace {

const Destination site{"api.a.example", 443};

Rule rule(const RuleSpec& spec, bool reaches_private = false) {
  return {spec.normalized(), RuleId::generate(), reaches_private, now(), HostPattern::parse(spec.host)};
}

Verdict verdict(const Policy& policy, const RequestLine& request) {
  return judge(policy, site, &request).verdict;
}

TEST(Policy, AFenceOnlyTakesAway) {
  const auto decide = [](Level level, const Fence& given) {
    const auto fence = given.normalized();
    return judge({.level = level, .fence = &fence}, site, nullptr);
  };
  const auto dials = [&](const Fence& fence, const std::string& address) {
    const auto decision = decide(Level::open, fence);
    try {
      return decision.verdict == Verdict::allow &&
             !dialable(site, {*http::IpAddress::parse(address)}, decision.route, {}).empty();
    } catch (const Error&) {
      return false;
    }
  };
  EXPECT_EQ(decide(Level::none, {.open = {site.host}}).verdict, Verdict::refuse);
  EXPECT_EQ(decide(Level::open, {.level = "none", .open = {site.host}}).verdict, Verdict::refuse);
  EXPECT_EQ(decide(Level::open, {.closed = {"0.0.0.0/0"}, .open = {"other.example"}}).verdict, Verdict::refuse);
  EXPECT_TRUE(dials({.closed = {"0.0.0.0/0"}, .open = {"*.a.example"}}, "11.0.0.1"));
  EXPECT_TRUE(dials({.closed = {"0.0.0.0/0"}, .open = {"11.0.0.1"}}, "11.0.0.1"));
  EXPECT_FALSE(dials({.closed = {"0.0.0.0/0"}, .open = {"11.0.0.1"}}, "11.0.0.2"));
  EXPECT_FALSE(dials({.closed = {"0.0.0.0/0"}, .open = {"11.0.0.1"}}, "2600::1"));
  EXPECT_FALSE(dials({.closed = {"11.0.0.0/8"}}, "11.0.0.1"));
  EXPECT_TRUE(dials({.closed = {"11.0.0.0/8"}}, "12.0.0.1"));
  EXPECT_FALSE(dials({.open = {"10.0.0.0/8"}}, "10.0.0.1"));
  for (const char* entry : {"a.example", "11.0.0.0/33", "11.0.0.0/"})
    EXPECT_THROW(Fence{.closed = {entry}}.normalized(), Error);
}

TEST(Policy, APatternMatchesWholeLabels) {
  for (const char* pattern : {"*", "*:443", "*.example", "*.A.example:443", "api.a.example."}) {
    EXPECT_TRUE(HostPattern::parse(pattern).matches(site)) << pattern;
  }
  for (const char* pattern : {"a.example", "*.api.a.example", "*.pi.a.example", "api.a.example:80"}) {
    EXPECT_FALSE(HostPattern::parse(pattern).matches(site)) << pattern;
  }
  EXPECT_EQ(HostPattern::parse("[2001:DB8:0::1]:80").str(), "[2001:db8::1]:80");
}

TEST(Policy, TheMoreSpecificRuleComesFirst) {
  const std::vector<Rule> order{rule({.host = "api.a.example:443"}),
                                rule({.host = "api.a.example", .path = "/a/b"}),
                                rule({.host = "api.a.example", .path = "/a"}),
                                rule({.host = "api.a.example", .methods = {"GET"}}),
                                rule({.host = "api.a.example", .machine = MachineId::generate()}),
                                rule({Action::block, "api.a.example"}),
                                rule({.host = "api.a.example"}),
                                rule({Action::block, "*.a.example"}),
                                rule({.host = "*"})};
  for (std::size_t at = 1; at < order.size(); ++at) {
    EXPECT_TRUE(order[at - 1].precedes(order[at])) << at;
    EXPECT_FALSE(order[at].precedes(order[at - 1])) << at;
  }
}

TEST(Policy, TheLevelDecidesWhereNoRuleDoes) {
  EXPECT_EQ(judge({Level::none}, site, nullptr).verdict, Verdict::refuse);
  EXPECT_EQ(judge({Level::packages}, site, nullptr).verdict, Verdict::unknown);
  EXPECT_EQ(judge({Level::open}, site, nullptr).verdict, Verdict::allow);
  EXPECT_FALSE(judge({Level::open}, site, nullptr).route.reaches_private);
}

TEST(Policy, APathThatServersWouldDifferOnIsNeverAllowedAndAlwaysBlocked) {
  const Policy allowing{Level::open, {rule({.host = site.host, .path = "/open"})}};
  const Policy blocking{Level::open, {rule({Action::block, site.host, {}, "/shut"})}};
  EXPECT_EQ(verdict(allowing, {"GET", "/open/a"}), Verdict::allow);
  EXPECT_EQ(verdict(blocking, {"GET", "/open/a"}), Verdict::allow);
  for (const char* path :
       {"/open/../shut", "/open/%2e%2e/shut", "/open/..;/shut", "/open/..\\shut", "//shut", "/SHUT"}) {
    EXPECT_EQ(verdict(allowing, {"GET", path}), Verdict::refuse) << path;
    EXPECT_EQ(verdict(blocking, {"GET", path}), Verdict::refuse) << path;
  }
}

TEST(Policy, APrivateRegistryIsReachedForDownloadsAloneAtAnyLevel) {
  const RequestLine download{"GET", "/a"};
  const RequestLine upload{"PUT", "/a", true};
  for (const Policy& policy :
       {Policy{Level::open, {}, {}, {}, Route{.reaches_private = true}},
        Policy{Level::packages, {rule({.host = "*"})}, {}, {}, Route{.reaches_private = true}}}) {
    EXPECT_EQ(judge(policy, site, nullptr).verdict, Verdict::by_request);
    EXPECT_TRUE(judge(policy, site, &download).route.reaches_private);
    EXPECT_FALSE(judge(policy, site, &upload).route.reaches_private);
  }
  EXPECT_EQ(verdict({Level::packages, {rule({Action::block, "*"})}, {}, {}, Route()}, download), Verdict::refuse);
}

TEST(Policy, ARepositorysHostIsAlwaysLookedInto) {
  const Policy policy{
      Level::open, {rule({.host = site.host}, true)}, Repository::parse("https://api.a.example/me/it.git")};
  EXPECT_EQ(judge(policy, site, nullptr).verdict, Verdict::by_request);
  for (const auto& [path, is_its] : std::map<std::string, bool>{{"/me/it.git/git-receive-pack", true},
                                                                {"/me/it/git-upload-pack", true},
                                                                {"/me/item.git/git-receive-pack", false},
                                                                {"/me/it/../other/git-receive-pack", false},
                                                                {"/me/it/settings", false}}) {
    const RequestLine request{"POST", path, true};
    EXPECT_EQ(judge(policy, site, &request).is_repository, is_its) << path;
  }
}

}  // namespace
}  // namespace roost::gateway
