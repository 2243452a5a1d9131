roost_folder(image
  SOURCES archive.cpp collection.cpp debian.cpp embedded_init.cpp erofs.cpp image_store.cpp initramfs.cpp tree.cpp
          volumes.cpp
  USES store
  LINKS LibArchive::LibArchive
  TESTS archive_test.cpp image_store_test.cpp)

if(NOT ROOST_INIT)
  set(ROOST_INIT ${PROJECT_BINARY_DIR}/src/guest/roost-init)
  add_dependencies(roost_image roost-init)
endif()
set_source_files_properties(embedded_init.cpp PROPERTIES
  COMPILE_DEFINITIONS "ROOST_INIT_PATH=\"${ROOST_INIT}\"" OBJECT_DEPENDS ${ROOST_INIT} SKIP_PRECOMPILE_HEADERS ON)

if(ROOST_TESTS)
  roost_guide_fuzzers(tree.cpp)
endif()
