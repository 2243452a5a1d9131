roost_part(api desktop.cpp)
roost_part(cli desktop.cpp)
