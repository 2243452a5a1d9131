roost_folder(api
  SOURCES agents.cpp approvals.cpp attachments.cpp audit.cpp changes.cpp commands.cpp egress.cpp events.cpp files.cpp
          host_calls.cpp images.cpp machines.cpp memory.cpp memory_calls.cpp memory_search.cpp memory_timeline.cpp
          models.cpp openapi.cpp router.cpp schedules.cpp secrets.cpp server.cpp
          sessions.cpp tokens.cpp tools.cpp usage.cpp webhooks.cpp
  USES agent http identity session)
set_source_files_properties(openapi.cpp PROPERTIES COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
