set(search_sources search/search.cpp)
set(search_tests)
