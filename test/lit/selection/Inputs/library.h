// Tests include this as a system header.
#pragma once

static int from_library(int value) { return value + 1; }
