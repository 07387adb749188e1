find_package(tomlplusplus REQUIRED)

tercet_library(api)
tercet_messages(tercet_api access)
tercet_messages(tercet_api party)
tercet_messages(tercet_api privacy)
tercet_messages(tercet_api upkeep)
target_link_libraries(tercet_api PUBLIC tercet_rpc tercet_runtime PRIVATE tomlplusplus::tomlplusplus)
