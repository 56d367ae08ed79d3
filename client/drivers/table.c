/* The compilers that Cubby knows. The first driver that recognises a program gets it. */
#include "client/drivers/driver.h"

// clang-format off
#define DRIVERS(ROW) \
    ROW(driver_nvcc) \
    ROW(driver_clang) \
    ROW(driver_gcc)
// clang-format on

#define DECLARE(name) extern const struct driver name;
#define ADDRESS(name) &(name),

DRIVERS(DECLARE)
const struct driver *const drivers[] = {DRIVERS(ADDRESS) NULL};
