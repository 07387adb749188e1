tercet_test(privacy tercet_privacy nlohmann_json::nlohmann_json)
