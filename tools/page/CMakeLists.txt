add_library(calltape_page INTERFACE)
