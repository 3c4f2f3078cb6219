# A Release build: where it saves room, at no cost to a run.

# These work as a model is opened, or keep the books between runs, so their size counts for more
# than their speed.
file(GLOB_RECURSE opening CONFIGURE_DEPENDS graph/onnx/*.c graph/passes/*.c graph/state/*.c
  graph/device/*.c)
list(APPEND opening ${generated}/onnx.pb-c.c core/options.c graph/graph.c graph/model.c
  graph/module.c graph/profile.c graph/revise.c ops/attributes.c ops/attention/fused.c
  ops/ml/tree_attributes.c ops/text/regex_compile.c)
# Operators that only spell themselves out in others.
list(APPEND opening ops/expand.c ops/attention/flex.c ops/einsum/einsum.c ops/ml/linear.c
  ops/microsoft/activated.c ops/microsoft/aliases.c ops/microsoft/attention.c
  ops/microsoft/causal_conv.c ops/microsoft/gates.c ops/microsoft/norms.c ops/norm/composite.c
  ops/quantize/expand_products.c ops/quantize/qlinear.c ops/recurrent/causal_conv.c
  ops/retired/retired.c ops/training/optimizers.c)
set_property(SOURCE ${opening} APPEND PROPERTY COMPILE_OPTIONS -Os)

if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR MINFER_SANITIZE)
  return()
endif()

# Outside the kernels, only loops are worth the padding that aligns them.
file(GLOB_RECURSE outside_kernels core/*.c graph/*.c ops/*.c backends/api/*.c)
set_property(SOURCE ${outside_kernels} APPEND PROPERTY
  COMPILE_OPTIONS -fno-align-functions -fno-align-jumps)

# Unwind tables go where `strip` removes them. Code that is on the stack while a callback of the app
# runs keeps them, so that the callback's backtrace() still reaches main.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  file(GLOB_RECURSE inner backends/*.c graph/onnx/*.c graph/passes/*.c ops/*.c)
  list(FILTER inner EXCLUDE REGEX "/ops/control/[^/]*$|_typed\\.c$")
  set_property(SOURCE ${inner} APPEND PROPERTY
    COMPILE_OPTIONS "-include;${CMAKE_CURRENT_LIST_DIR}/debug_frame.h")
endif()
