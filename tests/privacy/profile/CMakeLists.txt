tercet_test(profile tercet_runtime nlohmann_json::nlohmann_json)
add_dependencies(profile_test tercet)
