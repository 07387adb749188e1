tercet_test(faults tercet_client tercet_party nlohmann_json::nlohmann_json)
add_dependencies(faults_test tercet)
