pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

tercet_library(input)
target_link_libraries(tercet_input PUBLIC tercet_core PRIVATE nlohmann_json::nlohmann_json PkgConfig::UTF8PROC)
