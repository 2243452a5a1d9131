set(timeline_sources
  timeline/catalog.cpp timeline/condenser.cpp timeline/extraction.cpp timeline/pages.cpp timeline/periods.cpp
  timeline/retention.cpp timeline/scribe.cpp timeline/settings.cpp timeline/subjects.cpp timeline/timeline.cpp)
set(timeline_tests)
