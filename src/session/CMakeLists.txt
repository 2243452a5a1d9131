roost_folder(session
  SOURCES alerts.cpp attachments.cpp changes.cpp cron.cpp event_log.cpp inbox.cpp news.cpp pull_requests.cpp
          recollection.cpp runner.cpp schedules.cpp schema.cpp sessions.cpp sessions_making.cpp webhooks.cpp
  USES gateway machine memory notify project
  LINKS ICU::i18n ICU::uc
  TESTS cron_test.cpp
  FUZZER cron PARSERS cron.cpp)
