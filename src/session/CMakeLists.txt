roost_folder(session
  SOURCES event_log.cpp runner.cpp schema.cpp sessions.cpp
  USES machine)
