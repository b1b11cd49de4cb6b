if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
endif()
set(CMAKE_UNITY_BUILD ${REPRISE_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# One static library of all sources in a folder of src/. LAYERS are the folders that it may
# include; LIBRARIES stay private to it.
function(reprise_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM arg_LAYERS PREPEND reprise_)
  add_library(reprise_${name} STATIC ${sources})
  target_include_directories(reprise_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(reprise_${name} PUBLIC ${arg_LAYERS} PRIVATE ${arg_LIBRARIES})
endfunction()
