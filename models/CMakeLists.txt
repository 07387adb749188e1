find_package(CURL REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

tercet_library(models)
target_link_libraries(tercet_models
  PUBLIC tercet_protocols
  PRIVATE nlohmann_json::nlohmann_json CURL::libcurl PkgConfig::UTF8PROC PkgConfig::PCRE2)
