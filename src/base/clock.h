/* The current time. */
#pragma once

#include <stdint.h>

uint64_t clock_us(void);      /* monotonic, for measuring intervals */
uint64_t clock_wall_ms(void); /* since 1970 */
