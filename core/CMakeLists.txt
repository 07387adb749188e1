find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

tercet_library(core)
target_link_libraries(tercet_core PUBLIC Threads::Threads PRIVATE Boost::context OpenSSL::Crypto ${CMAKE_DL_LIBS})
