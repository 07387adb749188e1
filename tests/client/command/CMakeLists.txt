tercet_test(command nlohmann_json::nlohmann_json)
add_dependencies(command_test tercet example-classify)
