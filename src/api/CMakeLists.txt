roost_folder(api
  SOURCES commands.cpp events.cpp files.cpp images.cpp machines.cpp openapi.cpp router.cpp server.cpp sessions.cpp
          tokens.cpp
  USES http identity session)
set_source_files_properties(openapi.cpp PROPERTIES COMPILE_DEFINITIONS ROOST_VERSION="${PROJECT_VERSION}")
