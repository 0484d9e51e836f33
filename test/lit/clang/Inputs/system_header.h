static int from_system_header() { return 0; }
