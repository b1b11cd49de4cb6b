# Code on Highway, which is used as headers alone, is compiled once for each instruction set.
# src/kernels/instruction_sets.cpp chooses among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(instruction_sets AVX2 AVX3_DL)
endif()

# Adds the sources to `target`, for each set. They get that target's options.
function(reprise_add_vector_sources target)
  foreach(set IN LISTS instruction_sets)
    set(objects ${target}_${set})
    add_library(${objects} OBJECT ${ARGN})
    # Highway takes the best of its baseline, but ignores one of AVX3_DL alone.
    target_compile_definitions(${objects} PRIVATE HWY_COMPILE_ONLY_STATIC HWY_HEADER_ONLY
      HWY_DISABLE_PCLMUL_AES "HWY_BASELINE_TARGETS=(HWY_${set}|HWY_AVX2)")
    target_include_directories(${objects} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(${objects} SYSTEM PRIVATE ${HWY_INCLUDE_DIR} ${llama_source}/ggml/src)
    # Sums are fused only where the code says so.
    target_compile_options(${objects} PRIVATE -ffp-contract=off -Wno-psabi
      $<TARGET_PROPERTY:${target},COMPILE_OPTIONS>)
    set_target_properties(${objects} PROPERTIES UNITY_BUILD OFF)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    target_compile_definitions(${target} PRIVATE REPRISE_X86_KERNELS)
  endforeach()
endfunction()
