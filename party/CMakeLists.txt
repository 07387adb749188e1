find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)

tercet_library(party)
tercet_messages(tercet_party party)
tercet_messages(tercet_party privacy)
tercet_messages(tercet_party upkeep)
target_link_libraries(tercet_party
  PUBLIC tercet_rpc tercet_models
  PRIVATE tomlplusplus::tomlplusplus)

add_executable(mpc-party main.cc)
target_compile_definitions(mpc-party PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
target_link_libraries(mpc-party PRIVATE tercet_party spdlog::spdlog CLI11::CLI11)
