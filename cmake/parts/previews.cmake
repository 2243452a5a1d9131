roost_part(api previews.cpp remotes.cpp)
roost_part(cli preview.cpp)
