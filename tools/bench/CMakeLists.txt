find_package(Boost 1.74 CONFIG REQUIRED)  # Asio, for the link shaper.

tercet_library(bench)
target_link_libraries(tercet_bench PUBLIC tercet_command PRIVATE tercet_party Boost::headers)
