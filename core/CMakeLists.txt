tercet_library(core)
target_link_libraries(tercet_core PUBLIC Threads::Threads PRIVATE OpenSSL::Crypto ${CMAKE_DL_LIBS})
