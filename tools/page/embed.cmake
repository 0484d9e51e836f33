# Writes the definitions for web_files.h to OUTPUT, from the files in MARKUP, STYLES and SCRIPTS.
set(code "#include \"tools/page/web_files.h\"\n")

function(embed name paths)
  set(text "")
  foreach(path IN LISTS paths)
    file(READ ${path} part)
    string(APPEND text "${part}")
  endforeach()
  string(SHA256 hash "${text}")
  set(code "${code}const calltape::WebFile calltape::${name} = {R\"web(${text})web\", \"${hash}\"};\n" PARENT_SCOPE)
endfunction()

embed(kPageMarkup "${MARKUP}")
embed(kPageStyle "${STYLES}")
embed(kPageScript "${SCRIPTS}")
file(WRITE ${OUTPUT} "${code}")
