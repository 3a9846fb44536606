/* Makes the constants that hold addresses, such as tables of functions, read-only once they have
 * been relocated. A dynamic loader does that for other programs, but musl's static start-up code
 * does not. */
#pragma once

void relro_protect(void);
