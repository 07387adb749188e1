tercet_test(sdk tercet_client nlohmann_json::nlohmann_json)
