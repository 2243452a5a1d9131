#include "server/server.hpp"

#include <unistd.h>

#include <csignal>

#include "api/agent_routes.hpp"
#include "api/app_routes.hpp"
#include "api/e2b/service.hpp"
#include "api/mcp/endpoint.hpp"
#include "api/memory_routes.hpp"
#include "api/monitor.hpp"
#include "api/previews.hpp"
#include "api/project_routes.hpp"
#include "api/team_routes.hpp"
#include "base/log.hpp"
#include "governance/retention.hpp"
#include "http/tcp.hpp"
#include "memory/forgetting.hpp"
#include "memory/search/search.hpp"
#include "memory/seed.hpp"
#include "memory/timeline/timeline.hpp"
#include "project/images/builds.hpp"
#include "project/projects.hpp"
#include "server/database.hpp"
#include "server/gateway_setup.hpp"
#include "server/logging.hpp"
#include "server/process.hpp"
#include "server/roles.hpp"
#include "server/storage.hpp"
#include "session/alerts.hpp"
#include "session/news.hpp"
#include "session/pull_requests.hpp"

namespace roost::server {
namespace {

using Farewell = machine::Machines::Farewell;

/// A server that listens on every address is reached, from this host, on loopback.
std::string url_of(http::Address address) {
  if (address.host == "0.0.0.0") address.host = "127.0.0.1";
  if (address.host == "::") address.host = "::1";
  return "http://" + to_string(address);
}

/// The one place where the parts meet. Each is given only those above it, but that sessions and agents need each other.
class Server {
 public:
  Server(const Home& home, const Settings& settings, const machine::KvmSupport& kvm, const http::Listener& listener,
         http::TlsServer* tls, const Lead* lead = nullptr)
      : home_(home),
        settings_(settings),
        lead_(lead),
        tls_(tls),
        address_{url_of(listener.address), ::getpid()},
        cache_(home.cache()),
        backends_(backend_choice(), kvm, home.images(), cache_, lead == nullptr),
        database_(connector_of(
            home, settings,
            lead != nullptr ? std::optional(fleet::Leases::fence(lead->epoch, settings.lease())) : std::nullopt)),
        objects_(home.objects_folder(), lead != nullptr ? buckets_ : nullptr),
        accounts_(database_),
        secrets_(database_, home.secret_key_file()),
        devices_(database_, accounts_.revocations(), settings.pairing_time),
        site_(listener, settings.public_url, tls, to_hex(secrets_.derive("cookie")).substr(0, 8)),
        notifier_(database_, secrets_, site_.app_url(), settings.presence_time, std::bind_front(&Server::post, this)),
        volumes_(database_, home.images(), sharing_, home.machines_folder()),
        log_(database_, objects_),
        machines_({home.machines_folder(), home.checkpoints_folder(), database_, home.images(), cache_, volumes_,
                   backends_, buckets_, derive_, workers_.get()},
                  settings, hooks_),
        gateway_({database_, secrets_, audit_, approvals_, ledger_, session::gateway_hooks(log_)},
                 gateway_setup(home, settings, listener.address.port)),
        vaults_({home.memory_folder(), database_, secrets_, storage_, settings.memory_quota}),
        roster_(agent_services_, home.agents_file(), settings.agent),
        sessions_({database_, log_, machines_, gateway_, approvals_, ledger_, budgets_, attachments_, roster_, memory_,
                   projects_, github_, settings.output_quota}),
        pull_requests_(database_, github_, sessions_, log_, settings.github_poll),
        previews_({database_, secrets_, machines_, site_, listener, tls}, settings),
        e2b_(sandboxes_, accounts_, throttle_, home.images(), site_, settings) {
    add_hooks();
    hooks_.memory_disk_size = memory::disk_size_for(settings.memory_quota);
    add_routes();
  }

  Task<> run(Fd listener, const OnReady& on_ready) {
    SignalWatcher signals({SIGINT, SIGTERM, SIGHUP});
    co_await finally(serve(std::move(listener), signals, on_ready), close());
  }

 private:
  /// In a fleet it is each worker that chooses among the VMMs.
  machine::BackendChoice backend_choice() const {
    using enum machine::BackendChoice;
    return lead_ != nullptr && settings_.backend_choice() != container ? automatic : settings_.backend_choice();
  }

  machine::IsolationReport isolation() const {
    if (!workers_) return backends_.chosen();
    return workers_->isolation().value_or(machine::IsolationReport{backends_.chosen(), "No worker is ready."});
  }

  std::unique_ptr<fleet::Workers> make_workers() {
    if (lead_ == nullptr) return nullptr;
    return std::make_unique<fleet::Workers>(
        fleet::Workers::Parts{settings_.database.value(),
                              settings_,
                              {settings_, library_, settings_.fleet_key, lead_->epoch, settings_.lease()},
                              settings_.drain_time});
  }

  void add_routes() {
    api::add_server_routes(
        router_, address_, [this] { return isolation(); }, machines_, [this] { end(Farewell::put_to_sleep); });
    api::add_worker_routes(router_, workers_.get(), machines_);
    api::add_session_routes(router_, sessions_);
    api::add_attachment_routes(router_, sessions_);
    api::add_change_routes(router_, sessions_, pull_requests_);
    api::add_remote_routes(router_, sessions_, machines_);
    api::add_github_routes(router_, github_);
    api::add_event_routes(router_, sessions_, log_);
    api::add_machine_routes(router_, machines_);
    api::add_command_routes(router_, machines_);
    api::add_file_routes(router_, machines_);
    api::add_image_routes(router_, home_.images(), volumes_, machines_);
    api::add_checkpoint_routes(router_, machines_, gateway_.policies());
    api::add_project_routes(router_, projects_);
    api::add_build_routes(router_, builds_);
    api::add_preview_routes(router_, previews_);
    api::add_desktop_routes(router_, machines_);
    api::add_token_routes(router_, accounts_);
    api::add_egress_routes(router_, gateway_, machines_);
    api::add_secret_routes(router_, gateway_);
    api::add_approval_routes(router_, approvals_);
    api::add_audit_routes(router_, audit_);
    api::add_agent_routes(router_, roster_, profiles_, machines_);
    api::add_model_routes(router_, models_);
    api::add_usage_routes(router_, ledger_, prices_);
    api::add_tool_routes(router_, tool_servers_);
    api::add_schedule_routes(router_, schedules_);
    api::add_webhook_routes(router_, webhooks_);
    api::add_memory_routes(router_, memory_, machines_);
    api::add_search_routes(router_, search_);
    api::add_timeline_routes(router_, timeline_);
    api::add_device_routes(router_, devices_, site_, notifier_.public_key());
    api::add_notification_routes(router_, notifier_, sessions_);
    api::add_overview_route(router_, sessions_, log_, approvals_);
    api::add_mcp_route(router_, machines_, memory_);
    api::add_sign_in_routes(router_, openid_, devices_, site_);
    api::add_callback_routes(router_, callbacks_);
    for (const auto add : {api::add_user_routes, api::add_end_user_routes, api::add_budget_routes, api::add_cost_routes,
                           api::add_backup_routes, api::add_inspection_route}) {
      add(router_, team_);
    }
    monitor_.add_route(router_);
    api::add_openapi_route(router_);
  }

  void add_hooks() {
    using store::Transaction;
    hooks_.on_state = [this](Transaction& sql, const machine::Record& machine) {
      session::tell_state(log_, sql, machine);
      metering_.note_state(sql, machine);
      if (machine.state != machine::State::removed) return;
      approvals_.withdraw(sql, machine.owner, [&](const auto& approval) { return approval.machine == machine.id; });
      gateway_.forget_machine(sql, machine);
    };
    hooks_.on_first_byte = std::bind_front(session::tell_first_byte, std::ref(log_));
    hooks_.on_recovery = std::bind_front(session::tell_recovery, std::ref(log_));
    hooks_.on_limit = std::bind_front(session::tell_limit, std::ref(log_));
    hooks_.provision = [this] {
      auto provision = gateway_.provision();
      agent::ToolCalls::provision(provision);
      memory::Clones::provision(provision);
      api::e2b::Service::provision(provision);
      return provision;
    };
    hooks_.environment = [this](const machine::Origin& origin) { return gateway_.environment(origin); };
    const auto serve_calls = [this](const machine::Origin& origin, const Json& /*request*/, auto stream) {
      return api::serve_host_calls(agent_services_, machines_, origin, std::move(stream));
    };
    hooks_.services.emplace(wire::HostCall::type, serve_calls);
    // Git cannot speak HTTP over a Unix socket, so it has a name for the same services.
    hooks_.services.emplace(wire::Egress::type,
                            [this, serve_calls](const machine::Origin& origin, const Json& request, auto stream) {
                              return from_json<wire::Egress>(request).host == memory::vault_host
                                         ? serve_calls(origin, request, std::move(stream))
                                         : gateway_.serve_egress(origin, request, std::move(stream));
                            });
    clones_.add_to(hooks_);
    projects_.add_to(hooks_);
    quotas_.add_to(hooks_);
    audit_.observe(std::bind_front(&governance::Metering::note_traffic, &metering_));
    approvals_.observe(std::bind_front(&session::Sessions::hear, &sessions_));
    approvals_.observe(std::bind_front(session::alert_to_approval, std::ref(notifier_)));
    log_.observe(std::bind_front(session::alert_to_event, std::ref(notifier_)));
    approvals_.observe(std::bind_front(session::call_back_on_approval, std::ref(callbacks_)));
    log_.observe(std::bind_front(session::call_back_on_event, std::ref(callbacks_)));
  }

  /// An administrator named the provider, so it may be private.
  Task<std::pair<int, std::string>> ask_provider(std::string url, http::ClientRequest request) {
    const gateway::Errand errand{.owner = identity::installation(), .url = std::move(url), .reaches_private = true};
    auto answer = co_await gateway_.outbound().fetch(errand, std::move(request));
    co_return std::pair(answer.status, std::move(answer.body));
  }

  Task<int> post(UserId owner, bool reaches_private, notify::Post post) {
    const gateway::Errand errand{
        .owner = owner, .url = post.url, .reaches_private = reaches_private, .has_secret_path = true};
    co_return (co_await gateway_.outbound().fetch(errand, post.request)).status;
  }

  Task<http::Response> answer(http::Request& request) {
    try {
      auto response = co_await route(request);
      monitor_.count(response.status);
      co_return response;
    } catch (const Error& error) {
      monitor_.count(error.http_status());
      throw;
    }
  }

  Task<http::Response> route(http::Request& request) {
    if (auto preview = co_await previews_.intercept(request)) co_return std::move(*preview);
    if (auto reply = co_await e2b_.intercept(request)) co_return std::move(*reply);
    if (auto health = co_await monitor_.intercept(request)) co_return std::move(*health);
    if (auto file = api::serve_app(request)) co_return std::move(*file);
    co_return co_await router_.dispatch(request);
  }

  Task<> serve(Fd listener, SignalWatcher& signals, const OnReady& on_ready) {
    co_await database_.migrate(all_schemas());
    co_await accounts_.ensure_local_token(home_.token_file());
    co_await offload([&] {
      cache_.remove_abandoned_scratch();
      remove_tree(governance_.scratch_folder());
    });
    co_await secrets_.open();
    co_await gateway_.open();
    co_await budgets_.open();
    co_await resources_.open();
    background_.spawn(audit_.run());
    background_.spawn(ledger_.run());
    co_await vaults_.open();
    if (lead_ != nullptr) co_await open_fleet();
    co_await projects_.open();
    co_await machines_.open();
    if (workers_) timers_.spawn(workers_->run(machines_));
    co_await metering_.open();
    timers_.spawn(projects_.run());
    timers_.spawn(clones_.discard_stale(machines_));
    co_await sessions_.open();
    co_await previews_.open();
    co_await sandboxes_.open();
    timers_.spawn(sandboxes_.run());
    timers_.spawn(schedules_.run());
    timers_.spawn(timeline_.run());
    timers_.spawn(search_.run());
    timers_.spawn(notifier_.run());
    timers_.spawn(builds_.run());
    timers_.spawn(pull_requests_.run());
    timers_.spawn(previews_.run());
    timers_.spawn(callbacks_.run());
    timers_.spawn(metering_.run());
    timers_.spawn(quotas_.run());
    timers_.spawn(removals_.run());
    timers_.spawn(governance::enforce_retention(governance_));
    record_start();

    const http::Handler handler = std::bind_front(&Server::answer, this);
    if (lead_ != nullptr) {
      co_await lead_->on_open();
      co_return co_await race(lead_->front.answer_with(handler), obey(signals));
    }
    write_file_durably(home_.address_file(), encode(address_));
    log::info("{}", backends_.chosen().reason);
    on_ready(address_);
    announce_readiness();
    co_await race(http::serve(std::move(listener), handler, tls_), race(obey(signals), until_ended()));
  }

  Task<> open_fleet() {
    co_await objects_.open();
    co_await library_.open(lead_->is_first);
    if (lead_->is_first) co_await vaults_.save_all();
    co_await workers_->open();
    background_.spawn(workers_->keep_track());
  }

  /// To change one of these is an administrative act too.
  void record_start() {
    const auto terms = fmt::format(
        "version {}; keep_transcripts {}, keep_disks {}, keep_audit {}; oidc_issuer '{}', oidc_domains '{}'",
        api::version(), to_string(settings_.keep_transcripts), to_string(settings_.keep_disks),
        to_string(settings_.keep_audit), settings_.oidc_issuer.value_or(""), settings_.oidc_domains);
    const identity::AuditLog::Draft record(audit_, identity::installation(),
                                           {.type = "server", .decision = "started", .detail = terms});
  }

  Task<> obey(SignalWatcher& signals) {
    end(co_await signals.next() == SIGINT && lead_ == nullptr ? Farewell::put_to_sleep : Farewell::leave_running);
  }

  void end(Farewell farewell) {
    farewell_ = farewell;
    ended_.notify();
  }

  Task<> until_ended() {
    while (!farewell_) co_await ended_.wait();
  }

  Task<> close() {
    ::unlink(home_.address_file().c_str());
    if (farewell_ == Farewell::put_to_sleep) log::info("putting the machines to sleep");
    co_await timers_.close();
    co_await sessions_.close();
    co_await machines_.close(farewell_.value_or(Farewell::leave_running));
    co_await clones_.close();
    co_await vaults_.close(farewell_ == Farewell::put_to_sleep);
    co_await background_.close();
    co_await audit_.flush();
    co_await ledger_.flush();
    co_await metering_.flush();
  }

  const Home& home_;
  const Settings& settings_;
  const Lead* lead_;
  http::TlsServer* tls_;
  api::ServerAddress address_;
  image::ImageStore cache_;
  machine::Backends backends_;
  store::Database database_;
  store::Buckets buckets_ = [this](const std::string& folder) { return storage_.open(folder); };
  machine::Archives::Derive derive_ = [this](std::string_view label) { return secrets_.derive(label); };
  store::ObjectStore objects_;
  identity::Accounts accounts_;
  identity::Users users_{database_, accounts_.revocations()};
  identity::Secrets secrets_;
  identity::Devices devices_;
  api::Site site_;
  notify::Notifier notifier_;
  notify::Callbacks callbacks_{database_, secrets_, std::bind_front(&Server::post, this)};
  identity::OpenId openid_{settings_, site_.app_url(), secrets_.derive("sign-in"), users_,
                           std::bind_front(&Server::ask_provider, this)};
  identity::AuditLog audit_{database_};
  approval::Approvals approvals_{database_};
  fleet::Library library_{{database_, buckets_, derive_, home_.images(), home_.machines_folder()}};
  image::Sharing no_sharing_;
  image::Sharing& sharing_ = lead_ != nullptr ? library_ : no_sharing_;
  std::unique_ptr<fleet::Workers> workers_ = make_workers();
  image::Volumes volumes_;
  session::EventLog log_;
  usage::Prices prices_{database_};
  usage::Ledger ledger_{database_, std::bind_front(session::tell_charge, std::ref(log_))};
  usage::Budgets budgets_{database_, approvals_, ledger_,
                          std::bind_front(session::alert_to_warning, std::ref(notifier_), std::ref(callbacks_))};
  usage::Resources resources_{database_, budgets_};
  machine::Hooks hooks_;
  machine::Machines machines_;
  gateway::Gateway gateway_;
  memory::Storage storage_ = storage_of(home_, settings_, gateway_.dialer());
  model::Models models_{database_, secrets_, gateway_.policies()};
  model::Client client_{models_, gateway_.outbound(), ledger_};
  project::Services project_services_{database_, home_.images(), cache_,   sharing_,
                                      volumes_,  machines_,      gateway_, secrets_};
  project::ImageBuilds builds_{project_services_};
  project::GitHub github_{project_services_};
  project::Projects projects_{project_services_, github_};
  memory::Vaults vaults_;
  memory::Clones clones_{database_, vaults_, session::memory_hooks(log_)};
  memory::Forgetter forgetter_{vaults_, clones_, machines_};
  memory::Search search_{{database_, vaults_, secrets_, gateway_.outbound(), ledger_}};
  memory::Timeline timeline_{{database_, vaults_, models_, client_}};
  memory::Memory memory_{vaults_, clones_, forgetter_, search_, timeline_};
  session::Attachments attachments_{database_, objects_};
  agent::Roster roster_;
  session::Sessions sessions_;
  session::Schedules schedules_{database_, sessions_};
  session::Webhooks webhooks_{database_, sessions_, secrets_};
  session::PullRequests pull_requests_;
  agent::Profiles profiles_{database_, volumes_, home_.images()};
  agent::Installer installer_{home_.images(), cache_, volumes_};
  agent::ToolServers tool_servers_{database_, gateway_, machines_};
  agent::ToolCalls tool_calls_{database_, approvals_, tool_servers_};
  agent::Services agent_services_{database_,  approvals_, gateway_,   models_,       client_,     log_,    sessions_,
                                  schedules_, profiles_,  installer_, tool_servers_, tool_calls_, memory_, machines_};
  governance::Services governance_{home_.root(),   settings_, settings_,  database_, objects_,     users_,
                                   secrets_,       audit_,    approvals_, ledger_,   budgets_,     resources_,
                                   home_.images(), volumes_,  machines_,  gateway_,  builds_,      projects_,
                                   memory_,        log_,      sessions_,  roster_,   tool_servers_};
  governance::Metering metering_{governance_};
  governance::Quotas quotas_{governance_, metering_, settings_.approval_hold};
  governance::Removals removals_{governance_};
  api::Team team_{governance_, accounts_, devices_, metering_, quotas_, removals_, site_};
  api::Throttle throttle_{settings_.request_rate};
  api::Monitor monitor_{governance_, throttle_};
  api::Previews previews_;
  api::e2b::Sandboxes sandboxes_{{database_, secrets_, machines_, gateway_.policies()}};
  api::e2b::Service e2b_;
  api::Router router_{
      {accounts_, devices_, audit_, site_, throttle_, std::bind_front(&governance::Quotas::require_disk, &quotas_)}};
  Scope background_;
  Scope timers_;
  std::optional<Farewell> farewell_;
  Condition ended_;
};

}  // namespace

Task<> run_server(Home home, Settings settings, std::function<void(const api::ServerAddress&)> on_ready) {
  tune_process();
  start_logging(settings.log_format);
  const auto lock = co_await lock_home(home);
  governance::require_no_restore(home.root());
  if (settings.role == Role::worker) co_return co_await run_worker(home, settings, on_ready);
  auto listener = http::listen_tcp(http::parse_address(settings.listen.value_or(default_listen)));
  const auto tls = settings.tls_cert ? std::make_unique<http::TlsServer>(home.root() / *settings.tls_cert,
                                                                         home.root() / settings.tls_key.value())
                                     : nullptr;
  if (!listener.is_loopback && !tls) {
    log::warn(
        "{} is not loopback, and this is plain HTTP: tokens cross the network in the clear unless a proxy adds TLS",
        to_string(listener.address));
  }
  if (settings.role == Role::server) {
    const auto lead = [&](const Lead& own) -> Task<> {
      co_await Server(home, settings, {}, listener, tls.get(), &own).run({}, on_ready);
    };
    co_return co_await run_in_fleet(home, settings, {url_of(listener.address), ::getpid()}, std::move(listener.socket),
                                    tls.get(), on_ready, lead);
  }
  const auto kvm =
      co_await machine::probe_kvm(settings.backend_choice(), settings.kvm_patience, home.images(), home.cache());
  co_await Server(home, settings, kvm, listener, tls.get()).run(std::move(listener.socket), on_ready);
}

}  // namespace roost::server
