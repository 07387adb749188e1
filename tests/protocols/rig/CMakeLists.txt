add_library(tercet_test_rig STATIC audit.cc cases.cc exact_audit.cc exact_cases.cc exact_rig.cc privacy_cases.cc rig.cc)
target_link_libraries(tercet_test_rig PUBLIC tercet_privacy)
