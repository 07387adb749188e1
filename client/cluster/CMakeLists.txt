tercet_library(cluster)
target_link_libraries(tercet_cluster PUBLIC tercet_api OpenSSL::Crypto)
add_dependencies(tercet_cluster mpc-party)  # LocalCluster starts it.
