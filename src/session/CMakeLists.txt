roost_folder(session
  SOURCES checkout.cpp event_log.cpp news.cpp runner.cpp schema.cpp sessions.cpp
  USES gateway machine)
