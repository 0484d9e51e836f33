# find_package(calltape) gives the imported executable calltape::calltape, the library calltape::api, which
# has only the headers, and
#
#   calltape_instrument(target [LEVEL source|binary] [ONLY pat...] [SKIP pat...] [SKIP_SHORT pat...]
#                       [KEEP pat...] [CALLS pat...] [VALUES pat...] [RULES file...] [RULES_PATH folder...])
#
# which traces an executable or a static, object, shared or module library. Whatever links a traced static or
# object library gets the runtime too. All flags come from the tool.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(calltape_FOUND FALSE)
  set(calltape_NOT_FOUND_MESSAGE "calltape needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21...3.25)

if(NOT TARGET calltape::calltape)
  file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" _calltape_dir)
  cmake_path(SET _calltape_tool NORMALIZE "${_calltape_dir}/../../../bin/calltape")
  add_executable(calltape::calltape IMPORTED GLOBAL)
  set_target_properties(calltape::calltape PROPERTIES IMPORTED_LOCATION "${_calltape_tool}")
  cmake_path(SET _calltape_include NORMALIZE "${_calltape_dir}/../../calltape/include")
  add_library(calltape::api INTERFACE IMPORTED GLOBAL)
  set_target_properties(calltape::api PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_calltape_include}")
  unset(_calltape_include)
  unset(_calltape_dir)
  unset(_calltape_tool)
endif()

# Sets `result` to the output of `calltape flags ARGN COMPILER`, as one option fit for a generator expression.
function(_calltape_flags result language)
  get_target_property(tool calltape::calltape IMPORTED_LOCATION)
  separate_arguments(compiler_arguments UNIX_COMMAND "${CMAKE_${language}_COMPILER_ARG1} ${CMAKE_${language}_FLAGS}")
  if(CMAKE_${language}_COMPILER_TARGET AND CMAKE_${language}_COMPILER_ID MATCHES "Clang")
    list(PREPEND compiler_arguments "--target=${CMAKE_${language}_COMPILER_TARGET}")
  endif()
  execute_process(COMMAND "${tool}" flags ${ARGN} "${CMAKE_${language}_COMPILER}" ${compiler_arguments}
                  RESULT_VARIABLE status OUTPUT_VARIABLE flags ERROR_VARIABLE problem
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "calltape_instrument: ${tool} flags failed (${status}):\n${problem}")
  endif()
  # The flags hold the rules, and name the files that they come from.
  separate_arguments(files UNIX_COMMAND "${flags}")
  set(names_file "^(-fplugin-arg-[^-]*-depends|-fdepfile-entry)=")
  list(FILTER files INCLUDE REGEX "${names_file}")
  list(TRANSFORM files REPLACE "${names_file}" "")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})

  string(REPLACE ">" "$<ANGLE-R>" flags "${flags}")
  # SHELL: stops CMake from dropping repeated words such as -Xclang.
  set(${result} "SHELL:${flags}" PARENT_SCOPE)
endfunction()

function(calltape_instrument target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LEVEL" "ONLY;SKIP;SKIP_SHORT;KEEP;CALLS;VALUES;RULES;RULES_PATH")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "calltape_instrument: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "calltape_instrument: no value for ${arg_KEYWORDS_MISSING_VALUES}")
  endif()

  set(options "")
  foreach(file IN LISTS arg_RULES)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND options "--rules=${file}")
  endforeach()
  foreach(folder IN LISTS arg_RULES_PATH)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND options "--rules-path=${folder}")
  endforeach()
  foreach(keyword LEVEL ONLY SKIP SKIP_SHORT KEEP CALLS VALUES)
    string(TOLOWER ${keyword} option)
    string(REPLACE _ - option ${option})
    foreach(value IN LISTS arg_${keyword})
      list(APPEND options "--${option}=${value}")
    endforeach()
  endforeach()

  get_target_property(tool calltape::calltape IMPORTED_LOCATION)
  get_target_property(type ${target} TYPE)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
  foreach(language IN LISTS languages)
    _calltape_flags(flags ${language} --plugin-only ${options})
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:${language}>:${flags}>")

    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
      _calltape_flags(flags ${language})
      set(needs_flags "$<NOT:$<BOOL:$<TARGET_PROPERTY:CALLTAPE_LINKS_RUNTIME>>>")
      target_link_options(${target} INTERFACE "$<$<AND:$<LINK_LANGUAGE:${language}>,${needs_flags}>:${flags}>")
    else()
      # The launcher sees the whole link line, so it can choose the best form of the runtime.
      get_property(launcher TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER)
      set_property(TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER "${tool}" cc ${options} ${launcher})
      set_property(TARGET ${target} PROPERTY CALLTAPE_LINKS_RUNTIME TRUE)
    endif()
  endforeach()

  # Wrappers are compiled during the link, with its flags.
  if(arg_RULES MATCHES "\\.[Ii][Nn][Ii](;|$)" AND NOT type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
    set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
    set(macros "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
    target_link_options(${target} PRIVATE "$<$<BOOL:${folders}>:-I$<JOIN:${folders},;-I>>"
                                          "$<$<BOOL:${macros}>:-D$<JOIN:${macros},;-D>>")
  endif()
endfunction()
