#include "api/paging.hpp"
#include "api/team_routes.hpp"

namespace roost::api {
namespace {

using identity::User;

struct InvitationRequest {
  Duration expires_in = 7 * 24h;
};
BOOST_DESCRIBE_STRUCT(InvitationRequest, (), (expires_in))

/// An invitation gives a credential with no end.
void require_lasting(const identity::Caller& caller, identity::Role invitee) {
  if (invitee == identity::Role::administrator && (caller.expires_at || caller.tied_to || caller.device))
    fail(ErrorKind::forbidden,
         "to invite an administrator takes a token that does not expire, and goes with no device");
}

/// Whoever has the address can sign in, with no scopes.
Task<identity::UserChange> change_in(Call& call) {
  auto change = co_await call.body<identity::UserChange>();
  if (change.email) call.caller.require(identity::Area::account, identity::Access::write);
  co_return change;
}

Task<UserInvitation> invite(const Team& team, identity::Caller caller, UserId user, Duration lifetime) {
  if (lifetime < 1s || lifetime > 30 * 24h) fail(ErrorKind::invalid, "expires_in must be from 1s to 30d");
  require_lasting(caller, (co_await team.services.users.get(user)).role);
  const auto& app = team.site.app_url();
  UserInvitation made{
      .url = app.substr(0, app.rfind("/app/")), .expires_at = now() + lifetime, .warning = team.site.warning()};
  // In the fragment, which no proxy sees or logs.
  made.link = app + "#/pair?code=" + co_await team.devices.invite_until(user, made.expires_at);
  made.code = co_await team.accounts.make_login_code({user}, made.expires_at);
  co_return made;
}

}  // namespace

void add_user_routes(Router& router, const Team& team) {
  using enum Route::Recording;
  auto& users = team.services.users;

  router.add("GET", "/me", "Describe the caller").for_services().reply([&](Call& call) {
    return users.get(call.caller.user);
  });

  router.add("POST", "/users", "Add a user")
      .for_administrators(by_handler)
      .takes<identity::UserChange>()
      .reply(
          [&](Call& call) -> Task<User> {
            const auto wanted = co_await change_in(call);
            co_return co_await users.add(call.caller.user, wanted);
          },
          201);

  paged(router.add("GET", "/users", "List users, newest first"))
      .for_administrators()
      .query("name", "Only the one with this name.")
      .query("service", "The end users of this user's service instead.")
      .reply([&](Call& call) -> Task<store::Page<User>> {
        if (const auto name = call.query("name")) {
          const auto found = co_await users.named(*name);
          co_return found ? store::Page<User>{{*found}} : store::Page<User>();
        }
        const auto service = call.query("service");
        co_return make_page(call, co_await users.list(service ? std::optional(UserId::parse(*service)) : std::nullopt,
                                                      start_of_page(call), call.limit() + 1));
      });

  router.add("GET", "/users/{id}", "Describe a user").for_administrators().reply([&](Call& call) {
    return users.get(call.id<UserId>());
  });

  router.add("PATCH", "/users/{id}", "Change a user's name, role or address")
      .for_administrators(by_handler)
      .takes<identity::UserChange>()
      .reply([&](Call& call) -> Task<User> {
        const auto change = co_await change_in(call);
        auto user = co_await users.change(call.caller.user, call.id<UserId>(), change);
        // So that they are put to someone who may answer them.
        if (user.role != identity::Role::administrator) {
          co_await team.services.database.write([&](store::Transaction& sql) {
            team.services.approvals.withdraw(sql, user.id,
                                             [](const auto& one) { return one.kind == approval::budget_question; });
          });
        }
        co_return user;
      });

  router.add("DELETE", "/users/{id}", "Remove a user, and all that is theirs")
      .for_administrators(by_handler)
      .reply([&](Call& call) -> Task<Nothing> {
        co_await team.removals.remove(call.caller.user, call.id<UserId>());
        co_return Nothing{};
      });

  router.add("POST", "/users/{id}/invitations", "Make a link and a code, with each of which someone becomes that user")
      .for_administrators()
      .takes<InvitationRequest>()
      .reply(
          [&](Call& call) -> Task<UserInvitation> {
            // It would be a credential with no scopes.
            call.caller.require(identity::Area::account, identity::Access::write);
            const auto request = co_await call.body<InvitationRequest>();
            co_return co_await invite(team, call.caller, call.id<UserId>(), request.expires_in);
          },
          201);
}

}  // namespace roost::api
