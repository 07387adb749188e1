add_subdirectory(cluster)
add_subdirectory(input)

# The SDK, behind include/tercet.
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
file(GLOB sources CONFIGURE_DEPENDS *.cc trios/*.cc)
add_library(tercet_client STATIC ${sources})
target_compile_definitions(tercet_client PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
target_link_libraries(tercet_client PUBLIC tercet_cluster tercet_models PRIVATE tercet_party PkgConfig::UTF8PROC)

add_subdirectory(command)
