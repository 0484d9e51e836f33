/* For the partial link of the runtime. Pages of their own, in memory that no file backs, are what
   MADV_WIPEONFORK needs. */
SECTIONS {
  .bss.calltape_per_process 0 (NOLOAD) : ALIGN(4096) {
    calltape_per_process_begin = .;
    *(calltape_per_process)
    . = ALIGN(4096);
    calltape_per_process_end = .;
  }
}
