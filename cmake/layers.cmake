if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
endif()

# One static library for a folder of src/. LAYERS are the folders that it may include;
# LIBRARIES stay private to it.
function(reprise_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LAYERS;LIBRARIES")
  list(TRANSFORM arg_LAYERS PREPEND reprise_)
  add_library(reprise_${name} STATIC ${arg_SOURCES})
  target_include_directories(reprise_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(reprise_${name} PUBLIC ${arg_LAYERS} PRIVATE ${arg_LIBRARIES})
endfunction()
