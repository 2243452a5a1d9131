roost_folder(api
  SOURCES approvals.cpp audit.cpp commands.cpp egress.cpp events.cpp files.cpp host_calls.cpp images.cpp machines.cpp
          openapi.cpp router.cpp secrets.cpp server.cpp sessions.cpp tokens.cpp
  USES http identity session)
set_source_files_properties(openapi.cpp PROPERTIES COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
