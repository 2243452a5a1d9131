roost_folder(usage
  SOURCES ledger.cpp list_prices.cpp meter.cpp prices.cpp
  USES identity
  TESTS list_prices_test.cpp meter_test.cpp)
