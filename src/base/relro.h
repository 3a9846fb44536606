/* Makes the constants that hold addresses, such as tables of functions, read-only once they have
 * been relocated. A dynamic loader does that for other programs; musl's static start-up does not. */
#pragma once

void relro_protect(void);
