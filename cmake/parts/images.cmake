roost_part(project images/builds.cpp)
roost_part(api image_builds.cpp)
