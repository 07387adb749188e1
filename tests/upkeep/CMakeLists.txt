tercet_test(upkeep tercet_cluster tercet_party)
target_sources(upkeep_test PRIVATE ../party/test_cluster.cc)
add_dependencies(upkeep_test disk_faults mpc-party tercet)
