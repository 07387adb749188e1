tercet_test(command tercet_test_cluster nlohmann_json::nlohmann_json)
add_dependencies(command_test tercet example-classify example-generate example-histogram)
