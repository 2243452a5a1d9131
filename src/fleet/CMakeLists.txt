roost_folder(fleet
  SOURCES front.cpp leases.cpp library.cpp nomad.cpp protocol.cpp remote_host.cpp seat.cpp shared_files.cpp tables.cpp
          tenure.cpp watchdog.cpp worker.cpp workers.cpp
  USES identity machine)
