# Stands in for protoc-c where protobuf-c is built from its source, since that compiler would need
# Google's protobuf in C++. It writes the structs and descriptors that the runtime parses with, for
# as much of the language as onnx.proto uses: flat messages of optional and repeated fields.
#
#   cmake -DPROTO=onnx.proto -DOUTPUT=FOLDER/onnx.pb-c -P describe_messages.cmake
cmake_minimum_required(VERSION 3.21)

set(c_type_of_int32 int32_t)
set(c_type_of_int64 int64_t)
set(c_type_of_uint64 uint64_t)
set(c_type_of_float float)
set(c_type_of_double double)
set(c_type_of_bytes ProtobufCBinaryData)
set(c_type_of_string "char *")

# TensorType gives mf_onnx__tensor_type__descriptor.
function(descriptor_of message result)
  string(REGEX REPLACE "([A-Z])" "_\\1" words ${message})
  string(TOLOWER "mf_onnx_${words}__descriptor" name)
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# Appends a field's members to `structs`, and its description to `fields`.
macro(add_field label type name number has_default)
  set(about ".id = ${number}, .offset = offsetof(${struct}, ${name})")
  if(DEFINED c_type_of_${type})
    set(c_type ${c_type_of_${type}})
    string(TOUPPER ${type} kind)
  else()
    set(c_type "MfOnnx__${type} *")
    set(kind MESSAGE)
    descriptor_of(${type} nested)
    string(APPEND about ", .descriptor = &${nested}")
  endif()

  if("${label}" STREQUAL repeated)
    string(APPEND structs "    size_t n_${name};\n    ${c_type} *${name};\n")
    string(APPEND about ", .quantifier_offset = offsetof(${struct}, n_${name})")
  elseif(kind MATCHES "MESSAGE|STRING") # a null pointer stands for absence
    string(APPEND structs "    ${c_type} ${name};\n")
  else()
    string(APPEND structs "    protobuf_c_boolean has_${name};\n    ${c_type} ${name};\n")
    string(APPEND about ", .quantifier_offset = offsetof(${struct}, has_${name})")
  endif()
  if(NOT "${has_default}" STREQUAL "")
    string(APPEND about ", .default_value = empty_string")
  endif()
  string(TOUPPER ${label} quantity)
  string(APPEND fields
    "    {.label = PROTOBUF_C_LABEL_${quantity}, .type = PROTOBUF_C_TYPE_${kind}, ${about}},\n")
  # The runtime finds a field by ranges of numbers, and here each field is a range.
  string(APPEND ranges "{${number}, ${count}}, ")
  math(EXPR count "${count} + 1")
endmacro()

macro(end_message)
  descriptor_of(${message} descriptor)
  string(APPEND structs "};\nextern const ProtobufCMessageDescriptor ${descriptor};\n\n")
  string(APPEND tables "static const ProtobufCFieldDescriptor fields_of_${message}[] = {\n${fields}};
static const ProtobufCIntRange ranges_of_${message}[] = {${ranges}{0, ${count}}};
const ProtobufCMessageDescriptor ${descriptor} = {
    .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC, .sizeof_message = sizeof(${struct}),
    .n_fields = ${count}, .fields = fields_of_${message},
    .n_field_ranges = ${count}, .field_ranges = ranges_of_${message}};\n\n")
endmacro()

set(field_pattern "^ *(optional|repeated) ([A-Za-z0-9]+) ([a-z0-9_]+) = ([0-9]+)")
file(STRINGS ${PROTO} lines REGEX "^( *[a-z].*|})$")
foreach(line IN LISTS lines)
  if(line MATCHES "^message ([A-Za-z]+) {$")
    set(message ${CMAKE_MATCH_1})
    set(struct MfOnnx__${message})
    string(APPEND typedefs "typedef struct ${struct} ${struct};\n")
    string(APPEND structs "struct ${struct} {\n    ProtobufCMessage base;\n")
    set(fields "")
    set(ranges "")
    set(count 0)
    set(last_number 0)
  elseif(line MATCHES "${field_pattern}( .default = \"\".)?;" AND CMAKE_MATCH_4 GREATER last_number)
    set(last_number ${CMAKE_MATCH_4})
    add_field(${CMAKE_MATCH_1} ${CMAKE_MATCH_2} ${CMAKE_MATCH_3} ${last_number} "${CMAKE_MATCH_5}")
  elseif(line STREQUAL "}")
    if(count EQUAL 0)
      set(fields "    {0}\n") # C has no empty arrays
    endif()
    end_message()
  elseif(NOT line MATCHES "^(syntax|package|option) ")
    message(FATAL_ERROR "${PROTO}: this is out of order, or more than the script knows: ${line}")
  endif()
endforeach()

set(heading "/* Generated from onnx.proto by describe_messages.cmake. */")
file(WRITE ${OUTPUT}.h
  "${heading}\n#pragma once\n\n#include <protobuf-c/protobuf-c.h>\n\n${typedefs}\n${structs}")
file(WRITE ${OUTPUT}.c
  "${heading}\n#include \"onnx.pb-c.h\"\n\nstatic const char empty_string[] = \"\";\n\n${tables}")
