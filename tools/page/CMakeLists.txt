# The scripts run in this order, in one scope.
set(scripts numbers elements model threads painter stage parts flame lanes minimap timeline table sites details summary app)
set(styles theme layout views)
list(TRANSFORM scripts REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/web/\\0.js")
list(TRANSFORM styles REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/web/\\0.css")
set(markup ${CMAKE_CURRENT_SOURCE_DIR}/web/page.html)
add_custom_command(OUTPUT web_files.cc DEPENDS embed.cmake ${markup} ${styles} ${scripts} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DMARKUP=${markup} "-DSTYLES=${styles}" "-DSCRIPTS=${scripts}" -DOUTPUT=web_files.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(calltape_page STATIC ${sources} web_files.cc)
target_link_libraries(calltape_page PUBLIC calltape_export PRIVATE absl::strings calltape_instrument)
