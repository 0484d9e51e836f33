/* Installed as libcalltape_module.a. It names the bounds of the site records, because a reference to
   __start_calltape_sites would make --gc-sections keep every record, and with it every function. */
INPUT(libcalltape_hooks.a)
PROVIDE_HIDDEN(__calltape_sites_begin = ADDR(calltape_sites));
PROVIDE_HIDDEN(__calltape_sites_end = ADDR(calltape_sites) + SIZEOF(calltape_sites));
