/* Keep all else out of this file: its debugging information is shipped. */
#include "job/mpir_symbols.h"

#define FOR_DEBUGGERS __attribute__((used, visibility("default")))

FOR_DEBUGGERS MPIR_PROCDESC *volatile MPIR_proctable;
FOR_DEBUGGERS volatile int MPIR_proctable_size;
FOR_DEBUGGERS volatile int MPIR_being_debugged;
FOR_DEBUGGERS volatile int MPIR_debug_state;
FOR_DEBUGGERS int MPIR_i_am_starter;
FOR_DEBUGGERS int MPIR_partial_attach_ok;

FOR_DEBUGGERS __attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}
