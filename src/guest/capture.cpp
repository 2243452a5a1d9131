#include "capture.hpp"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

// After the C library's, whose definitions they then leave alone.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <linux/rtnetlink.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "netlink.hpp"

namespace roost::guest {
namespace {

using namespace netlink;

constexpr std::uint32_t own_address = name_range + 1;
constexpr std::uint32_t loopback_interface = 1;
constexpr std::uint16_t create = NLM_F_CREATE | NLM_F_APPEND;

// Above the ephemeral range, where few servers listen.
constexpr std::uint16_t capture_port = 61953;
constexpr std::uint16_t closed_port = 61954;

void add_routes() {
  const auto own = bytes_of(htonl(own_address));
  const ifaddrmsg address{AF_INET, name_range_bits, 0, RT_SCOPE_UNIVERSE, loopback_interface};
  const rtmsg route{.rtm_family = AF_INET,
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_scope = RT_SCOPE_LINK,
                    .rtm_type = RTN_UNICAST};
  send(NETLINK_ROUTE,
       {{RTM_NEWADDR, create, bytes_of(address) + attribute(IFA_LOCAL, own)},
        {RTM_NEWROUTE, create,
         bytes_of(route) + attribute(RTA_OIF, bytes_of(loopback_interface)) + attribute(RTA_PREFSRC, own)}},
       "add the machine's routes");
}

std::string expression(std::string_view name, const std::string& attributes) {
  return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string compare_loaded(nft_cmp_ops how, const std::string& value) {
  return expression("cmp", number(NFTA_CMP_SREG, NFT_REG_1) + number(NFTA_CMP_OP, how) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, value)));
}

std::string compare(nft_payload_bases header, std::uint32_t offset, nft_cmp_ops how, const std::string& value) {
  const auto size = static_cast<std::uint32_t>(value.size());
  return expression("payload", number(NFTA_PAYLOAD_DREG, NFT_REG_1) + number(NFTA_PAYLOAD_BASE, header) +
                                   number(NFTA_PAYLOAD_OFFSET, offset) + number(NFTA_PAYLOAD_LEN, size)) +
         compare_loaded(how, value);
}

/// Only the two routes above give a packet our address as its source, so the tenant's own networks are left alone.
std::string is_outbound() {
  const auto own = bytes_of(htonl(own_address));
  return compare(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, saddr), NFT_CMP_EQ, own) +
         compare(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), NFT_CMP_NEQ, own);
}

// A container's packet has a source of its own, so the next two ask whether it would take one of those routes.

std::string is_for_a_name() {
  constexpr std::uint32_t end = name_range + (1 << (32 - name_range_bits));
  return compare(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), NFT_CMP_GT, bytes_of(htonl(own_address))) +
         compare_loaded(NFT_CMP_LT, bytes_of(htonl(end)));
}

std::string takes_the_default_route() {
  return expression("fib", number(NFTA_FIB_DREG, NFT_REG_1) + number(NFTA_FIB_RESULT, NFT_FIB_RESULT_OIF) +
                               number(NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR)) +
         compare_loaded(NFT_CMP_EQ, bytes_of(loopback_interface));
}

std::string has_protocol(std::uint8_t protocol) {
  return compare(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, protocol), NFT_CMP_EQ, bytes_of(protocol));
}

std::string redirect_to(std::uint16_t port) {
  const auto value = nested(NFTA_IMMEDIATE_DATA, attribute(NFTA_DATA_VALUE, bytes_of(htons(port))));
  return expression("immediate", number(NFTA_IMMEDIATE_DREG, NFT_REG_1) + value) +
         expression("redir", number(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1));
}

Message addition(nf_tables_msg_types type, const std::string& attributes) {
  return {static_cast<std::uint16_t>(NFNL_SUBSYS_NFTABLES << 8 | type), create,
          bytes_of(nfgenmsg{NFPROTO_IPV4}) + attributes};
}

void add_redirects(const char* chain, nf_inet_hooks place, const std::string& match) {
  const auto rule = [&](const std::string& expressions) {
    return addition(NFT_MSG_NEWRULE, text(NFTA_RULE_TABLE, "roost") + text(NFTA_RULE_CHAIN, chain) +
                                         nested(NFTA_RULE_EXPRESSIONS, match + expressions));
  };
  const auto batch = bytes_of(nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)});
  // Before Docker's rules, which take every name's address for a local one, and would give it to a published port.
  const auto hook = number(NFTA_HOOK_HOOKNUM, place) + number(NFTA_HOOK_PRIORITY, NF_IP_PRI_NAT_DST - 10);
  const auto is_dns = compare(NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(udphdr, dest), NFT_CMP_EQ, bytes_of(htons(53)));
  send(NETLINK_NETFILTER,
       {{NFNL_MSG_BATCH_BEGIN, 0, batch},
        addition(NFT_MSG_NEWTABLE, text(NFTA_TABLE_NAME, "roost")),
        addition(NFT_MSG_NEWCHAIN, text(NFTA_CHAIN_TABLE, "roost") + text(NFTA_CHAIN_NAME, chain) +
                                       text(NFTA_CHAIN_TYPE, "nat") + nested(NFTA_CHAIN_HOOK, hook)),
        rule(has_protocol(IPPROTO_TCP) + redirect_to(capture_port)),
        rule(has_protocol(IPPROTO_UDP) + is_dns + redirect_to(capture_port)),
        // So that QUIC and the like are refused at once, and fall back to TCP.
        rule(has_protocol(IPPROTO_UDP) + redirect_to(closed_port)),
        {NFNL_MSG_BATCH_END, 0, batch}},
       "redirect the machine's traffic with nftables");
}

void add_redirects_for_containers() {
  try {
    add_redirects("containers-by-name", NF_INET_PRE_ROUTING, is_for_a_name());
    add_redirects("containers-by-address", NF_INET_PRE_ROUTING, takes_the_default_route());
  } catch (const Error& error) {
    log::warn("the machine's containers have no network: {}", error.what());
  }
}

Fd bind_capture_port(int type, in_addr_t host) {
  Fd socket(check(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "make a socket"));
  const sockaddr_in address{AF_INET, htons(capture_port), {htonl(host)}};
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind a socket");
  return socket;
}

}  // namespace

Capture capture_traffic(bool for_containers) {
  add_redirects("output", NF_INET_LOCAL_OUT, is_outbound());
  if (for_containers) add_redirects_for_containers();
  add_routes();
  // A redirect leads to the address of the interface that the packet came by.
  const auto host = for_containers ? INADDR_ANY : INADDR_LOOPBACK;
  Capture capture{bind_capture_port(SOCK_STREAM, host), bind_capture_port(SOCK_DGRAM, host)};
  check(::listen(capture.connections.get(), SOMAXCONN), "listen for the machine's connections");
  const int on = 1;
  check(::setsockopt(capture.queries.get(), IPPROTO_IP, IP_PKTINFO, &on, sizeof on), "learn where queries arrive");
  return capture;
}

Destination original_destination(int connection) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check(::getsockopt(connection, SOL_IP, SO_ORIGINAL_DST, &address, &size), "tell where a connection was going");
  return {ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

}  // namespace roost::guest
