roost_folder(agent
  SOURCES output_batch.cpp shell.cpp
  USES session
  TESTS output_batch_test.cpp)
