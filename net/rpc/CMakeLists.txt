find_package(Protobuf REQUIRED GLOBAL)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)

# tercet_messages(TARGET FILE): compiles the current folder's FILE.proto into TARGET. Its header is
# included by its path from the top of the project, like any other.
function(tercet_messages target file)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${PROJECT_SOURCE_DIR}/${stem}.proto
    DEPENDS ${file}.proto)
  target_sources(${target} PRIVATE ${generated}/${stem}.pb.cc)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

tercet_library(rpc)
tercet_messages(tercet_rpc health)
tercet_messages(tercet_rpc link)
target_link_libraries(tercet_rpc PUBLIC tercet_net PRIVATE PkgConfig::GRPC OpenSSL::SSL)
