roost_folder(usage
  SOURCES budget.cpp budgets.cpp costs.cpp csv.cpp ledger.cpp list_prices.cpp meter.cpp prices.cpp resources.cpp
  USES approval identity
  TESTS budget_test.cpp csv_test.cpp list_prices_test.cpp meter_test.cpp
  FUZZER meter PARSERS csv.cpp meter.cpp)
