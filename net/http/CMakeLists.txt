find_package(Boost 1.74 CONFIG REQUIRED)

tercet_library(http)
target_link_libraries(tercet_http PUBLIC tercet_core PRIVATE Boost::headers OpenSSL::SSL)
# A request's time is its handler's, so optimising Beast would only slow the build.
set_source_files_properties(server.cc PROPERTIES COMPILE_OPTIONS -O0)
