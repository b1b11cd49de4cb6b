reprise_test(chat
  SOURCES prompt_builders.cpp
  LIBRARIES rapidcheck)
target_compile_definitions(chat_test PRIVATE TEMPLATES="${CMAKE_CURRENT_SOURCE_DIR}/templates")

add_executable(render_template render_template.cpp)
target_link_libraries(render_template PRIVATE reprise_chat)
add_test(NAME jinja
  COMMAND Python3::Interpreter -m pytest -q tests/chat/test_jinja.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(jinja PROPERTIES ENVIRONMENT RENDER_TEMPLATE=$<TARGET_FILE:render_template>)
