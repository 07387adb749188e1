tercet_library(cluster)
target_sources(tercet_cluster PRIVATE ../encode/batching.cc)  # A query is padded to a bucket too.
target_link_libraries(tercet_cluster PUBLIC tercet_api OpenSSL::Crypto)
add_dependencies(tercet_cluster mpc-party)  # LocalCluster starts it.
