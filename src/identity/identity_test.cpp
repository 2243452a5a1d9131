#include "base/digest.hpp"
#include "identity/accounts.hpp"
#include "identity/audit.hpp"
#include "identity/openid.hpp"
#include "identity/secrets.hpp"
#include "store/testing.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

struct IdentityTest : store::OnBothEngines {
  UserId user;

  Task<> prepare() {
    co_await database.migrate({Accounts::schema(), Secrets::schema(), AuditLog::schema()});
    Accounts accounts(database);
    co_await accounts.ensure_local_token(folder.path() / "token");
    user = (co_await accounts.authenticate(std::string(trim(read_file(folder.path() / "token"))))).user;
  }

  Task<> execute(std::string statement) {
    co_await database.write([&](Transaction& sql) { sql.execute(statement); });
  }

  Task<SecretInfo> put(Secrets& secrets, std::string value) {
    Secret secret{.contents = {std::move(value)}};
    secret.info.name = "KEY";
    secret.info.hosts = {"good.example"};
    co_return co_await database.write([&](Transaction& sql) { return secrets.put(sql, user, secret); });
  }

  /// As a new server finds it.
  Task<Secret> reopened(const char* key_file = "key") {
    Secrets secrets(database, folder.path() / key_file);
    co_await secrets.open();
    co_return *secrets.find(user, "KEY");
  }
};
ROOST_ON_BOTH_ENGINES(IdentityTest);

TEST_P(IdentityTest, ASecretOpensOnlyWithItsKeyAndItsBinding) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    Secrets secrets(database, folder.path() / "key");
    co_await put(secrets, "hunter2");
    EXPECT_EQ((co_await reopened()).contents.value, "hunter2");
    EXPECT_TRUE((co_await reopened("another key")).info.problem);

    co_await execute("UPDATE secrets SET binding = REPLACE(binding, 'good', 'evil')");
    const auto rebound = co_await reopened();
    EXPECT_TRUE(rebound.info.problem);
    EXPECT_EQ(rebound.contents.value, "");
  });
}

TEST_P(IdentityTest, ALateRenewalDoesNotUndoARotation) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    Secrets secrets(database, folder.path() / "key");
    const auto first = co_await put(secrets, "first");
    const auto old = secrets.find(user, "KEY");
    EXPECT_EQ((co_await put(secrets, "rotated")).id, first.id);
    co_await secrets.renew(user, old, {"renewed"});
    EXPECT_EQ((co_await reopened()).contents.value, "rotated");
  });
}

TEST_P(IdentityTest, TheAuditChainShowsWhereItWasChanged) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    AuditLog log(database);
    for (int count = 0; count < 1500; ++count) {
      const AuditLog::Draft draft(log, user, {.type = "egress", .decision = "refused", .host = "a.example"});
    }
    const auto whole = co_await log.verify(user);
    EXPECT_TRUE(whole.intact);
    EXPECT_EQ(whole.records, 1500);
    EXPECT_EQ((co_await log.list(user, {.type = "egress", .limit = 1})).at(0).hash, whole.hash);

    for (const auto& [change, last_whole] : std::vector<std::pair<std::string, int>>{
             {"UPDATE audit SET record = REPLACE(record, 'refused', 'allowed') WHERE seq = 1200", 1199},
             {"UPDATE audit SET type = 'hidden' WHERE seq = 900", 899},
             {"DELETE FROM audit WHERE seq = 5", 4}}) {
      co_await execute(change);
      const auto check = co_await log.verify(user);
      EXPECT_FALSE(check.intact);
      EXPECT_EQ(check.records, last_whole);
    }
  });
}

TEST(IdToken, OneOrAKeyThatIsNotBase64IsRefused) {
  const auto start = to_base64url(R"({"alg": "RS256"})") + ".e30.";
  for (const std::string bad : {"A=B", "A", "AQABA", "A=", "A+/B"}) {
    const auto keys = [](const std::string& modulus) {
      return parse_json(R"({"keys": [{"kty": "RSA", "e": "AQAB", "n": ")" + modulus + R"("}]})");
    };
    EXPECT_THROW(verify_id_token(start + bad, keys("AQAB")), Error);
    EXPECT_THROW(verify_id_token(start + "AQAB", keys(bad)), Error);
  }
}

}  // namespace
}  // namespace roost::identity
