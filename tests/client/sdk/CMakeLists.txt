tercet_test(sdk tercet_client tercet_party nlohmann_json::nlohmann_json)
