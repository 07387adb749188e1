tercet_test(stored tercet_party nlohmann_json::nlohmann_json)
add_dependencies(stored_test tercet)
