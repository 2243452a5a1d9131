#include "project/github/github.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "base/peek.hpp"
#include "http/ip.hpp"

namespace roost::project {
namespace {

using namespace github;
using identity::SecretKind;
using Held = identity::Secrets::Held;

/// What is sealed beside the token.
struct Account {
  std::string login;
  gateway::Author author;
  bool reaches_private = false;
};
BOOST_DESCRIBE_STRUCT(Account, (), (login, author, reaches_private))

/// A host's name, with or without https:// before it.
http::Url site_of(std::string_view host) {
  const auto text = to_lower(trim(host));
  auto url = http::parse_url(text.find("://") == std::string::npos ? "https://" + text : text);
  if (!url || !url->tls || url->target() != "/" || !url->user.empty() || url->password ||
      !http::normalize_host(url->address.host)) {
    fail(ErrorKind::invalid, "the host must be a name like github.com or github.example.com, which serves HTTPS");
  }
  if (url->authority.ends_with(":443")) url->authority.resize(url->authority.size() - 4);
  url->prefix.clear();
  return *url;
}

const std::string& host_of(const identity::Secret& secret) {
  return secret.info.hosts.at(0);
}

/// The hash keeps apart hosts that differ only in what a name cannot hold.
std::string secret_name_for(const std::string& host) {
  return host == "github.com" ? "GITHUB_CONNECTION" : "GITHUB_CONNECTION_" + to_hex(sha256(host)).substr(0, 8);
}

/// One that cannot be unsealed has none.
Account account_of(const identity::Secret& secret) {
  return secret.contents.renewal.is_null() ? Account() : from_json<Account>(secret.contents.renewal);
}

Connection describe(const identity::Secret& secret) {
  const auto account = account_of(secret);
  return {host_of(secret),      account.login,    account.author.name,
          account.author.email, secret.info.name, secret.info.problem};
}

Access access_with(const UserId& owner, const Held& secret) {
  return {owner, api_of(site_of(host_of(*secret))), secret, account_of(*secret).reaches_private};
}

/// A profile has an address only if its user has made it public.
gateway::Author author_of(Peek user, const std::string& host) {
  const auto login = printable(user["login"].text(), 100);
  const auto name = printable(trim(user["name"].text()), 200);
  const auto email = printable(user["email"].text(), 200);
  return {name.empty() ? login : name,
          email.empty() ? fmt::format("{}+{}@users.noreply.{}", user["id"].integer().value_or(0), login, host) : email};
}

/// Our cursor is the query of GitHub's link to the next page.
template <class Item, class Convert>
Task<store::Page<Item>> page_of(Client& client, Access access, std::string path, http::Query query,
                                std::optional<std::string> after, Convert convert) {
  if (after) query = http::parse_target("/?" + *after).query;
  if (query.empty() && after) fail(ErrorKind::invalid, "after must be the `next` of an earlier page");
  const auto found = co_await client.page(std::move(access), std::move(path), std::move(query));
  store::Page<Item> page;
  for (const auto& item : found.items) page.items.push_back(convert(Peek(item)));
  if (found.next) page.next = http::encode_form(http::parse_target(*found.next).query);
  co_return page;
}

}  // namespace

Task<Connection> GitHub::connect(identity::Caller caller, ConnectionRequest request) {
  const auto site = site_of(request.host);
  const auto api = api_of(site);
  gateway::require_header_value(request.token, "the token");
  identity::Binding binding{{site.authority}};
  if (const auto host = http::parse_url(api).value().authority; host != site.authority) binding.hosts.push_back(host);
  identity::Secret secret{
      gateway::describe_secret(caller, secret_name_for(site.authority), SecretKind::github, binding), {request.token}};

  const bool reaches_private = caller.role == identity::Role::administrator;
  const auto user =
      co_await client_.get({caller.user, api, std::make_shared<identity::Secret>(secret), reaches_private}, "/user");
  const auto login = printable(Peek(user)["login"].text(), 100);
  if (login.empty()) fail(ErrorKind::unavailable, "{} does not answer as GitHub does; check the host's name", api);
  secret.contents.renewal = to_json(Account{login, author_of(Peek(user), site.address.host), reaches_private});
  co_await services_.gateway.credentials().store(caller.user, secret);
  co_return describe(secret);
}

Task<> GitHub::disconnect(UserId owner, std::string host) {
  co_await services_.gateway.credentials().remove(owner, require(owner, host)->info.name);
}

std::vector<Connection> GitHub::connections(const UserId& owner) const {
  std::vector<Connection> all;
  for (const auto& secret : services_.secrets.of(owner)) {
    if (secret->info.kind == SecretKind::github) all.push_back(describe(*secret));
  }
  return all;
}

Task<Connection> GitHub::check(UserId owner, std::string host) {
  const auto secret = require(owner, host);
  auto connection = describe(*secret);
  try {
    co_await client_.get(access_with(owner, secret), "/user");
  } catch (const Error& error) {
    connection.problem = error.what();
  }
  co_return connection;
}

Task<store::Page<RepositoryInfo>> GitHub::repositories(UserId owner, std::string host,
                                                       std::optional<std::string> after) {
  const auto convert = [](Peek one) {
    return RepositoryInfo{printable(one["full_name"].text()), printable(one["clone_url"].text()),
                          printable(one["default_branch"].text()), printable(one["description"].text(), 200),
                          one["private"].is_true()};
  };
  co_return co_await page_of<RepositoryInfo>(client_, access_with(owner, require(owner, host)), "/user/repos",
                                             {{"sort", "pushed"}}, after, convert);
}

Task<store::Page<Branch>> GitHub::branches(UserId owner, std::string host, std::string repository,
                                           std::optional<std::string> after) {
  const auto access = access_with(owner, require(owner, host));
  const auto name = Name::parse(repository);
  if (!name) fail(ErrorKind::invalid, "'{}' is not a repository's name, like team/project", printable(repository, 80));
  co_return co_await page_of<Branch>(client_, access, name->api_path() + "/branches", {}, after,
                                     [](Peek one) { return Branch{printable(one["name"].text())}; });
}

Task<gateway::Repository> GitHub::complete(UserId owner, gateway::Repository repository) {
  const auto connection = find(owner, repository.destination());
  if (!connection) co_return repository;
  repository.author = account_of(*connection).author;
  if (!repository.secret) repository.secret = connection->info.name;
  try {
    co_await within(20s, "finding them", add_submodules(client_, remote(owner, repository).access, repository));
  } catch (const Error& error) {
    // Git may work while the API does not, and the checkout tells of each submodule that is missing.
    log::warn("submodules of {}: {}", repository.url, error.what());
  }
  co_return repository;
}

bool GitHub::is_connected(const UserId& owner, const gateway::Repository& repository) const {
  return find(owner, repository.destination()) != nullptr;
}

Remote GitHub::remote(const UserId& owner, const gateway::Repository& repository) const {
  const auto url = http::parse_url(repository.url).value();
  const auto name = Name::parse(url.prefix);
  if (!name) fail(ErrorKind::invalid, "{} is not a GitHub repository's URL", repository.url);
  for (const auto& secret : services_.gateway.credentials().bound_to(owner, repository.destination())) {
    if (secret->info.is_model_key() || repository.secret.value_or(secret->info.name) != secret->info.name) continue;
    gateway::require_safe_url(api_of(url), "the repository's URL", secret->info.allow_http);
    return {{owner, api_of(url), secret, repository.reaches_private}, *name};
  }
  fail(ErrorKind::invalid,
       "store a token first, with `roost github connect --host {0}` or `roost secret set GIT_TOKEN --host {0}`",
       url.authority);
}

Held GitHub::find(const UserId& owner, const gateway::Destination& site) const {
  for (const auto& secret : services_.secrets.of(owner)) {
    if (secret->info.kind == SecretKind::github && gateway::destination_of("https://" + host_of(*secret)) == site)
      return secret;
  }
  return nullptr;
}

Held GitHub::require(const UserId& owner, std::string_view host) const {
  const auto site = site_of(host);
  if (auto secret = find(owner, gateway::destination_of(site.str()))) return secret;
  fail(ErrorKind::not_found, "there is no connection to {0}; `roost github connect --host {0}` makes one",
       site.authority);
}

}  // namespace roost::project
