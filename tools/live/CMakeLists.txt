add_library(calltape_live INTERFACE)
