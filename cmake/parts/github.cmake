roost_part(project github/github.cpp)
roost_part(session pull_requests.cpp)
roost_part(api github.cpp)
roost_part(cli github.cpp)
