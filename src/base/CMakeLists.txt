reprise_layer(base LIBRARIES ${XXHASH_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(reprise_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

if(WIN32)
  enable_language(RC)
  add_library(reprise_manifest OBJECT os/windows/reprise.rc)
  target_link_libraries(reprise_base PRIVATE ws2_32 iphlpapi
    INTERFACE $<TARGET_OBJECTS:reprise_manifest>)
  add_dependencies(reprise_base reprise_manifest)
endif()
