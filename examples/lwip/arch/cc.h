// lwIP asks each port for this file. Its defaults suit GCC and Clang.
#pragma once
