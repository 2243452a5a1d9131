# The app as one file, which src/api/app.cpp embeds.
set(pack ${PROJECT_BINARY_DIR}/app.pack)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/* static/* worker/*)
add_custom_command(
  OUTPUT ${pack}
  COMMAND ${NODE} build.js ${pack}
  DEPENDS build.js package-lock.json tsconfig.json ${sources}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the app")
add_custom_target(app DEPENDS ${pack})
set(ROOST_APP ${pack} PARENT_SCOPE)
