/* For the partial link of the runtime. */
SECTIONS {
  /* By this, samples and stacks know the runtime's code even in a stripped file. */
  calltape_code 0 : { *(.text .text.*) }
  /* Pages of their own, in memory that no file backs, are what MADV_WIPEONFORK needs. */
  .bss.calltape_per_process 0 (NOLOAD) : ALIGN(MIN(CONSTANT(MAXPAGESIZE), 65536)) {
    calltape_per_process_begin = .;
    *(calltape_per_process)
    . = ALIGN(MIN(CONSTANT(MAXPAGESIZE), 65536));
    calltape_per_process_end = .;
  }
}
