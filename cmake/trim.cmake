# Registers only the operators that MINFER_MODELS name. The linker then drops the others, except
# those that the passes and the registered operators refer to.

if(NOT PROTOC_C)
  message(FATAL_ERROR "MINFER_MODELS needs protoc-c to read the models.")
endif()

# The loader links the outputs of local functions with Identity.
set(wanted identity)
foreach(model ${MINFER_MODELS})
  cmake_path(ABSOLUTE_PATH model BASE_DIRECTORY ${CMAKE_SOURCE_DIR})
  if(NOT EXISTS ${model})
    message(FATAL_ERROR "MINFER_MODELS: there is no file ${model}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
  # As text, a model shows the nodes of its subgraphs and functions too.
  execute_process(
    COMMAND ${PROTOC_C} --decode=mf_onnx.Model --proto_path=${PROJECT_SOURCE_DIR}/graph/onnx
      onnx.proto
    INPUT_FILE ${model} OUTPUT_FILE ${PROJECT_BINARY_DIR}/model.txt RESULT_VARIABLE result)
  file(STRINGS ${PROJECT_BINARY_DIR}/model.txt names REGEX "^ *op_type: \"[A-Za-z0-9]*\"$")
  file(REMOVE ${PROJECT_BINARY_DIR}/model.txt)
  if(NOT result EQUAL 0 OR NOT names)
    message(FATAL_ERROR "MINFER_MODELS: ${model} is not an ONNX model with operators")
  endif()
  string(TOLOWER "${names}" names)
  string(REGEX REPLACE " *op_type: |\"" "" names "${names}")
  list(APPEND wanted ${names})
endforeach()
list(REMOVE_DUPLICATES wanted)

# A symbol is its operator's name in snake case; tests/ops/test_registry.c holds that.
set(kept "")
file(GLOB families CONFIGURE_DEPENDS ops/*/ops.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${families})
foreach(family ${families})
  file(STRINGS ${family} entries REGEX "^MF_OP")
  foreach(entry ${entries})
    string(REGEX REPLACE "MF_OP\\((microsoft_)?|_|\\).*" "" name "${entry}")
    if(name IN_LIST wanted)
      string(APPEND kept "${entry}\n")
    endif()
  endforeach()
endforeach()

file(CONFIGURE OUTPUT ${generated}/trimmed.def CONTENT "${kept}")
set_property(SOURCE ops/registry.c PROPERTY COMPILE_DEFINITIONS MF_TRIMMED_LIST="trimmed.def")
# Only a pass refers to the attention engine, and its pattern has a Softmax.
if(NOT softmax IN_LIST wanted)
  set_property(SOURCE graph/passes/passes.c PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_SOFTMAX)
endif()
# The pass that finds phases would keep the Fourier transforms.
if(NOT atan IN_LIST wanted)
  set_property(SOURCE graph/passes/passes.c APPEND PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_ATAN)
endif()
# Most rules for quantised graphs start from an operator that gives or multiplies 8-bit activations.
if(NOT wanted MATCHES "(^|;)(q|dynamicquantize)|integer")
  set_property(SOURCE graph/passes/passes.c graph/passes/lower/qdq.c
    APPEND PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_QUANTIZERS)
endif()
# The kernels and fusions for language models.
if(NOT wanted MATCHES "attention|nbits|tensorscatter" AND
    NOT (softmax IN_LIST wanted AND matmul IN_LIST wanted))
  target_compile_definitions(minfer_objects PRIVATE MF_HAS_DECODING=0)
endif()
# The table of a device's operators would keep all of them.
if(NOT MINFER_OPENCL)
  target_compile_definitions(minfer_objects PRIVATE MF_HAS_DEVICES=0)
endif()
# The pass that finds norms and softmaxes starts from a reduction or an InstanceNormalization.
set(norms "reduce|einsum|[^h]norm")
if(NOT wanted MATCHES ${norms})
  set_property(SOURCE graph/passes/passes.c APPEND PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_NORMS)
endif()

# The remaining passes look for these operators, and never make them. A stand-in is enough for that,
# unless the name of an operator that is, or expands into, one of them matches `sources`.
file(GLOB_RECURSE passes graph/passes/*.c)
function(stand_in_unless sources)
  if(NOT wanted MATCHES ${sources})
    list(TRANSFORM ARGN REPLACE ".+" "mf_op_\\0=mf_op_absent")
    set_property(SOURCE ${passes} APPEND PROPERTY COMPILE_DEFINITIONS ${ARGN})
  endif()
endfunction()
stand_in_unless(${norms} reduce_l2 reduce_mean reduce_sum reduce_sum_square
  group_normalization instance_normalization layer_normalization rms_normalization)
stand_in_unless(batchnorm batch_normalization)
stand_in_unless(convtranspose fused_conv_transpose)
stand_in_unless(depthtospace depth_to_space)
stand_in_unless(spacetodepth space_to_depth)
stand_in_unless(erf erf)
stand_in_unless("pad|causalconv" pad)
stand_in_unless("pow|svm|adam" pow)
stand_in_unless("resize|upsample" resize)
stand_in_unless(split split)
stand_in_unless("mish|softplus|tanh" mish softplus tanh) # Mish is made only from the other two
stand_in_unless(tile tile)

# Passes make Casts too, but only a model's own can be from strings. strtod takes 40 KB.
if(NOT wanted MATCHES cast)
  set_property(SOURCE ops/elementwise/cast.c PROPERTY COMPILE_DEFINITIONS MF_WITHOUT_CAST)
endif()
target_link_options(minfer_static INTERFACE ${drop_unused_code})
string(REPLACE LINKER: -Wl, flags_for_pkg_config "${drop_unused_code}")
list(APPEND system_libraries ${flags_for_pkg_config})
