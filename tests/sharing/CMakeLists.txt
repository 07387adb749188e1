tercet_test(sharing tercet_sharing)
add_dependencies(sharing_test example-sharing)
