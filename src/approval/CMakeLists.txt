roost_folder(approval
  SOURCES approvals.cpp
  USES identity
  TESTS approvals_test.cpp)
