set(search_sources
  search/briefing.cpp search/dates.cpp search/embeddings.cpp search/front_matter.cpp search/index.cpp search/links.cpp
  search/markdown.cpp search/passages.cpp search/ranking.cpp search/results.cpp search/search.cpp search/text.cpp
  search/vectors.cpp search/words.cpp)
set(search_tests)
