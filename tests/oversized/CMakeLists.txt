tercet_test(oversized tercet_models nlohmann_json::nlohmann_json)
