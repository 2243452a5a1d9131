roost_folder(model
  SOURCES anthropic.cpp client.cpp failure.cpp models.cpp openai.cpp
  USES gateway
  TESTS failure_test.cpp
  FUZZER replies PARSERS anthropic.cpp failure.cpp openai.cpp)
