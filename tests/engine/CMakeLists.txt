add_library(llama_faults OBJECT ../support/llama_faults.cpp)
target_include_directories(llama_faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(llama_faults PRIVATE llama)
foreach(call init_from_model decode synchronize state_seq_get_data_ext state_seq_set_data_ext)
  target_link_options(llama_faults INTERFACE LINKER:--wrap=llama_${call})
endforeach()
target_link_options(llama_faults INTERFACE LINKER:--wrap=ggml_backend_tensor_get)

reprise_test(engine
  LIBRARIES llama llama_faults ${WEBP_LIBRARY})
target_include_directories(engine_test SYSTEM PRIVATE ${WEBP_INCLUDE_DIR})
