include(search/Sources.cmake)
include(timeline/Sources.cmake)
roost_folder(memory
  SOURCES clones.cpp depot.cpp forgetting.cpp git_program.cpp intake.cpp kept.cpp kept_copy.cpp leaks.cpp log.cpp
          merge.cpp quarantine.cpp repository.cpp rewriting.cpp screening.cpp seed.cpp transport.cpp vault.cpp vaults.cpp
          view.cpp ${search_sources} ${timeline_sources}
  USES machine model
  LINKS ${CMARK} ${GIT2} ICU::i18n ICU::uc SQLite::SQLite3 ${STEMMER} ${YAML}
  TESTS merge_test.cpp ${search_tests} ${timeline_tests}
  FUZZER notes PARSERS git_program.cpp leaks.cpp merge.cpp screening.cpp transport.cpp search/dates.cpp
          search/front_matter.cpp search/markdown.cpp search/text.cpp search/words.cpp timeline/pages.cpp
          timeline/periods.cpp)
foreach(file conventions.md memory.sh sync.sh)
  roost_embed_text(memory ${file})
endforeach()
