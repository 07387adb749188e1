tercet_test(jinja tercet_models nlohmann_json::nlohmann_json)
