find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

tercet_library(core)
# At -O2, GCC leaves the loops that copy and finish a block scalar.
set_source_files_properties(cpu_gemm.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_link_libraries(tercet_core PUBLIC Threads::Threads PRIVATE Boost::context OpenSSL::Crypto ${CMAKE_DL_LIBS})
