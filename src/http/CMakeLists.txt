roost_folder(http
  SOURCES client.cpp message.cpp reader.cpp server.cpp sse.cpp tcp.cpp tls.cpp url.cpp
  USES base
  LINKS Boost::url OpenSSL::SSL
  TESTS server_test.cpp)
