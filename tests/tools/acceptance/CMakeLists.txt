tercet_test(acceptance nlohmann_json::nlohmann_json)
add_dependencies(acceptance_test tercet)
