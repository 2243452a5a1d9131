#include "gateway/addresses.hpp"

#include "base/testing.hpp"

namespace roost::gateway {
namespace {

using Addresses = std::vector<http::IpAddress>;

/// Stands in for the resolver. Nothing here is dialled.
Addresses resolved(std::string_view list) {
  Addresses addresses;
  for (const auto& text : split(list, ' ')) addresses.push_back(http::IpAddress::parse(text).value());
  return addresses;
}

const Self self{resolved("10.0.0.5 93.184.0.9"), 7420};

std::string refusal(std::string_view list, std::uint16_t port = 443, const Route& route = {}) {
  return testing::error_of([&] { dialable({"a.example", port}, resolved(list), route, self); }).what();
}

TEST(Addresses, EachSpecialRangeIsRefusedByItsNameHoweverItIsWritten) {
  for (const auto& [name, list] : std::map<std::string, std::string>{
           {"metadata",
            "169.254.169.254 ::ffff:a9fe:a9fe 64:ff9b::169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254"},
           {"loopback", "127.0.0.1 127.255.255.254 0.0.0.0 :: ::1 ::ffff:127.0.0.1"},
           {"link-local", "169.254.0.1 fe80::1 febf::1"},
           {"private", "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 fdff::1 64:ff9b::10.0.0.1"},
           {"reserved",
            "224.0.0.1 255.255.255.255 198.18.0.1 192.0.0.192 ff02::1 2002:7f00:1:: 2001::1 ::10.0.0.1 fec0::1"},
           {"own host", "93.184.0.9"}}) {
    for (const auto& address : split(list, ' ')) EXPECT_NE(refusal(address).find(name), std::string::npos) << address;
  }
}

TEST(Addresses, TheirNeighboursArePublic) {
  const auto list = resolved(
      "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 169.255.0.0 2606:4700::1 64:ff9b::11.0.0.1");
  EXPECT_EQ(dialable({"a.example", 7420}, list, {}, self), list);
}

TEST(Addresses, OfAMixedAnswerOnlyThePublicOnesAreDialled) {
  EXPECT_EQ(dialable({"a.example", 80}, resolved("169.254.169.254 11.0.0.1 ::1"), {}, self), resolved("11.0.0.1"));
}

TEST(Addresses, AnAdministratorsHostMayBePrivateButRoostsPortMustBeNamedToo) {
  const Route named{.reaches_private = true};
  EXPECT_EQ(dialable({"a.example", 7420}, resolved("10.0.0.6"), named, self), resolved("10.0.0.6"));
  for (const char* own : {"127.0.0.2", "::", "10.0.0.5", "93.184.0.9"}) {
    EXPECT_NE(refusal(own, 7420, named).find("Roost's own port"), std::string::npos);
    EXPECT_EQ(dialable({"a.example", 7420}, resolved(own), {std::nullopt, true, true}, self), resolved(own));
  }
}

TEST(Addresses, AHostHasOneSpellingOrNone) {
  EXPECT_EQ(http::normalize_host("A.Example."), "a.example");
  EXPECT_EQ(http::normalize_host("::FFFF:10.0.0.1"), "10.0.0.1");
  for (const char* odd : {"", ".", "a..b", "2130706433", "0x7f000001", "127.1", "010.0.0.1", "a b", "a,DNS:b", "a\n"}) {
    EXPECT_FALSE(http::normalize_host(odd)) << odd;
  }
}

}  // namespace
}  // namespace roost::gateway
