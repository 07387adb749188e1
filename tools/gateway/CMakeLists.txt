find_package(Boost 1.74 CONFIG REQUIRED)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)

tercet_library(gateway)
target_link_libraries(tercet_gateway
  PUBLIC tercet_command
  PRIVATE tercet_input tercet_party Boost::headers OpenSSL::SSL PkgConfig::PROMETHEUS)
# A request's time is the parties', so optimising Beast would only slow the build.
set_source_files_properties(server.cc PROPERTIES COMPILE_OPTIONS -O0)
