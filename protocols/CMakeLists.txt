tercet_library(protocols)
target_link_libraries(tercet_protocols PUBLIC tercet_sharing tercet_net PRIVATE OpenSSL::Crypto)
