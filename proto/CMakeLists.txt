find_package(Protobuf REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated/proto)
add_custom_command(
  OUTPUT ${generated}/calltape.pb.cc ${generated}/calltape.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} calltape.proto
  DEPENDS calltape.proto)
add_library(calltape_proto STATIC ${generated}/calltape.pb.cc)
target_include_directories(calltape_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(calltape_proto PUBLIC protobuf::libprotobuf-lite)

install(FILES calltape.proto DESTINATION share/calltape)
