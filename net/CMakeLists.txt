# tercet_net has no gRPC in it, so that protocols build without.
add_library(tercet_net STATIC memory_network.cc)
target_link_libraries(tercet_net PUBLIC tercet_core)

add_subdirectory(http)
add_subdirectory(rpc)
