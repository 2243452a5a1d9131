roost_folder(notify
  SOURCES callbacks.cpp notifier.cpp presence.cpp targets.cpp web_push.cpp
  USES http identity
  LINKS ${SODIUM}
  TESTS web_push_test.cpp)
