tercet_library(protocols)
target_link_libraries(tercet_protocols PUBLIC tercet_sharing tercet_net PRIVATE OpenSSL::Crypto)
# At -O2, GCC leaves the loops over a tensor's numbers scalar.
set_source_files_properties(weights.cc public_matrix.cc public_weight.cc scaled_columns.cc clear/arithmetic.cc clear/clear_engine.cc
  clear/float_rows.cc clear/row_functions.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
