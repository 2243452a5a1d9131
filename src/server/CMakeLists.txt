roost_folder(server
  SOURCES checkup.cpp database.cpp gateway_setup.cpp home.cpp logging.cpp process.cpp roles.cpp server.cpp
          settings.cpp storage.cpp
  USES agent api
  LINKS spdlog::spdlog tomlplusplus::tomlplusplus
  TESTS settings_test.cpp)
