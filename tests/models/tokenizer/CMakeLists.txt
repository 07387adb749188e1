tercet_test(tokenizer tercet_models nlohmann_json::nlohmann_json)
