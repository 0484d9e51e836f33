add_plugins(calltape_gcc ${CALLTAPE_GCCS})
