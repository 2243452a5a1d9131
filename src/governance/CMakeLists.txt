roost_folder(governance
  SOURCES backup.cpp export.cpp inspection.cpp metering.cpp parcel.cpp quotas.cpp removal.cpp restore.cpp retention.cpp
          table_dump.cpp
  USES agent
  LINKS LibArchive::LibArchive
  TESTS parcel_test.cpp
  FUZZER archives PARSERS parcel.cpp table_dump.cpp)
