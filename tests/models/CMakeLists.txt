tercet_test(models tercet_test_models nlohmann_json::nlohmann_json)
