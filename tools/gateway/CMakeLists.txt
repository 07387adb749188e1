pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)

tercet_library(gateway)
target_link_libraries(tercet_gateway
  PUBLIC tercet_command
  PRIVATE tercet_http tercet_input tercet_party OpenSSL::Crypto PkgConfig::PROMETHEUS)
