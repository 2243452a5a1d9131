set(timeline_sources timeline/timeline.cpp)
set(timeline_tests)
