roost_folder(project
  SOURCES checkout.cpp
  USES gateway machine)
