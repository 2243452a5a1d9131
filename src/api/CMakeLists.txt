roost_folder(api
  SOURCES agents.cpp app.cpp approvals.cpp attachments.cpp audit.cpp backups.cpp budgets.cpp callbacks.cpp changes.cpp
          checkpoints.cpp commands.cpp costs.cpp desktop.cpp devices.cpp egress.cpp end_users.cpp events.cpp files.cpp
          github.cpp host_calls.cpp image_builds.cpp images.cpp inspection.cpp machines.cpp memory.cpp memory_calls.cpp
          memory_search.cpp memory_timeline.cpp models.cpp monitor.cpp notifications.cpp openapi.cpp overview.cpp
          port_relay.cpp preview_headers.cpp preview_routes.cpp preview_settings.cpp preview_visit.cpp previews.cpp
          projects.cpp remotes.cpp route.cpp router.cpp schedules.cpp secrets.cpp server.cpp sessions.cpp sign_ins.cpp
          site.cpp throttle.cpp tokens.cpp tools.cpp usage.cpp users.cpp webhooks.cpp websocket.cpp workers.cpp
          e2b/control.cpp e2b/creation.cpp e2b/filesystem.cpp e2b/listing.cpp e2b/processes.cpp e2b/rpc.cpp e2b/sandbox.cpp
          e2b/sandboxes.cpp e2b/service.cpp e2b/templates.cpp e2b/transfers.cpp e2b/watcher.cpp mcp/endpoint.cpp
          mcp/machine_tools.cpp mcp/memory_tools.cpp
  USES agent fleet governance http identity session
  LINKS ${PROMETHEUS} ${QRENCODE}
  FUZZER protocols PARSERS preview_headers.cpp websocket.cpp e2b/rpc.cpp)
set_source_files_properties(openapi.cpp PROPERTIES COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
add_dependencies(roost_api app)
set_source_files_properties(app.cpp PROPERTIES COMPILE_DEFINITIONS ROOST_APP_PATH="${ROOST_APP}" OBJECT_DEPENDS ${ROOST_APP})
