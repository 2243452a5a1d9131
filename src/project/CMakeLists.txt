roost_folder(project
  SOURCES checkout.cpp definition.cpp projects.cpp projects_setup.cpp scripts.cpp
  USES gateway machine)
