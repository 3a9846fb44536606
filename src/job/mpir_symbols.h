/* The symbols of the MPIR interface. Their names and layout are fixed by the debuggers that read
 * them. The Makefile keeps them, with their types, in the stripped file. */
#pragma once

enum { MPIR_DEBUG_SPAWNED = 1 };

typedef struct {
    const char *host_name, *executable_name;
    int pid;
} MPIR_PROCDESC;

extern MPIR_PROCDESC *volatile MPIR_proctable;
extern volatile int MPIR_proctable_size, MPIR_being_debugged, MPIR_debug_state;

/* Does nothing. A debugger stops here to read the table. */
void MPIR_Breakpoint(void);
