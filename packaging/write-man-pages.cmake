# Writes to the folder OUTPUT a man page for TOOL and one for each of its commands, from their --help.
cmake_minimum_required(VERSION 3.25)

function(write_page name command summary)
  execute_process(COMMAND ${HELP2MAN} --no-info --version-string=${VERSION} "--source=calltape ${VERSION}"
                          "--name=${summary}" ${ARGN} "'${TOOL}' ${command}"
                  OUTPUT_VARIABLE page COMMAND_ERROR_IS_FATAL ANY)
  # help2man takes the page's name from the path of the program.
  string(TOUPPER ${name} title)
  string(REGEX REPLACE "\n\\.TH [^\"]+" "\n.TH ${title} " page "${page}")
  string(REGEX REPLACE "\n\\.SH NAME\n[^\\]+" "\n.SH NAME\n${name} " page "${page}")
  file(WRITE ${OUTPUT}/${name}.1 "${page}${see_also}")
endfunction()

execute_process(COMMAND ${TOOL} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "\nCommands:(\n  [^\n]+)+" commands "${help}")
string(REGEX MATCHALL "\n  [^\n]+" commands "${commands}")

file(REMOVE_RECURSE ${OUTPUT})
set(see_also ".SH \"SEE ALSO\"\n.BR calltape (1)\n")
set(references "")
foreach(line IN LISTS commands)
  string(REGEX MATCH "([a-z]+) +(.+)" line "${line}")
  list(APPEND references ".BR calltape\\-${CMAKE_MATCH_1} (1)")
  write_page(calltape-${CMAKE_MATCH_1} ${CMAKE_MATCH_1} "${CMAKE_MATCH_2}")
endforeach()
list(JOIN references ",\n" references)
set(see_also ".SH \"SEE ALSO\"\n${references}\n")
write_page(calltape "" "function tracer for C and C++" --include=${CMAKE_CURRENT_LIST_DIR}/calltape.h2m)
