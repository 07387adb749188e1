find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)

tercet_library(party)
target_link_libraries(tercet_party
  PUBLIC tercet_api
  PRIVATE tercet_http nlohmann_json::nlohmann_json PkgConfig::PROMETHEUS)

add_executable(mpc-party main.cc)
target_compile_definitions(mpc-party PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
target_link_libraries(mpc-party PRIVATE tercet_party spdlog::spdlog CLI11::CLI11)
