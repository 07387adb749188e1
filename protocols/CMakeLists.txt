tercet_library(protocols)
target_link_libraries(tercet_protocols PUBLIC tercet_sharing tercet_net PRIVATE OpenSSL::Crypto)
# At -O2, GCC leaves the loops over a weight's numbers scalar.
set_source_files_properties(weights.cc public_weight.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
