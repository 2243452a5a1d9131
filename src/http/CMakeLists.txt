roost_folder(http
  SOURCES authority.cpp client.cpp inflate.cpp ip.cpp message.cpp multipart.cpp reader.cpp resolver.cpp server.cpp
          shared_key.cpp sigv4.cpp sse.cpp tcp.cpp tls.cpp tls_server.cpp url.cpp
  USES base
  LINKS Boost::url OpenSSL::SSL ZLIB::ZLIB ${CARES}
  TESTS multipart_test.cpp server_test.cpp tls_test.cpp
  FUZZER http PARSERS inflate.cpp ip.cpp message.cpp multipart.cpp reader.cpp server.cpp sse.cpp url.cpp)
