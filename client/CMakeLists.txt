add_subdirectory(cluster)

# The SDK, behind include/tercet.
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
file(GLOB sources CONFIGURE_DEPENDS *.cc encode/*.cc generate/*.cc local/*.cc privacy/*.cc trios/*.cc)
list(FILTER sources EXCLUDE REGEX "/batching\\.cc$")
add_library(tercet_client STATIC ${sources})
target_compile_definitions(tercet_client PRIVATE TERCET_VERSION="${PROJECT_VERSION}")
target_link_libraries(tercet_client PUBLIC tercet_cluster PRIVATE OpenSSL::Crypto PkgConfig::UTF8PROC)

# libtercet.so, which is installed. It shows only what include/tercet declares.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/sdk.cc CONTENT "")
add_library(tercet_sdk SHARED ${PROJECT_BINARY_DIR}/generated/sdk.cc
  $<TARGET_OBJECTS:tercet_client> $<TARGET_OBJECTS:tercet_sharing>)
add_library(Tercet::tercet ALIAS tercet_sdk)
set_target_properties(tercet_sdk PROPERTIES
  OUTPUT_NAME tercet EXPORT_NAME tercet LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(tercet_sdk INTERFACE cxx_std_20)
target_include_directories(tercet_sdk INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tercet_sdk PRIVATE tercet_client)
target_link_options(tercet_sdk PRIVATE LINKER:--version-script=${exports})

add_subdirectory(python)
