roost_folder(http
  SOURCES authority.cpp client.cpp inflate.cpp ip.cpp message.cpp reader.cpp resolver.cpp server.cpp sigv4.cpp sse.cpp
          tcp.cpp tls.cpp tls_server.cpp url.cpp
  USES base
  LINKS Boost::url OpenSSL::SSL ZLIB::ZLIB ${CARES}
  TESTS server_test.cpp tls_test.cpp)
