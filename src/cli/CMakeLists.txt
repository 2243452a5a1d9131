roost_folder(cli
  SOURCES approval.cpp audit.cpp client.cpp copy.cpp doctor.cpp egress.cpp exec.cpp image.cpp invocation.cpp
          local_server.cpp machine.cpp output.cpp parser.cpp secret.cpp secret_input.cpp server.cpp session.cpp token.cpp
          transcript.cpp
  USES server
  LINKS CLI11::CLI11)

add_executable(roost main.cpp)
target_link_libraries(roost PRIVATE roost_cli roost_host_libraries)
roost_use_precompiled_headers(roost)
