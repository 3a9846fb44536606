#pragma once

#include <stdint.h>

uint64_t clock_us(void);      /* monotonic, for measuring */
uint64_t clock_wall_ms(void); /* since 1970 */
