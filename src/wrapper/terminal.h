/* For --debug-rank: gives a debugger a terminal of its own, on whichever host its rank runs. */
#pragma once

/* Runs ARGV on a new pseudo-terminal, relays stdin and stdout to and from that terminal, and
 * returns the exit status. ARGV inherits descriptor 3, the rank's PMI connection to its daemon. */
int terminal_run(char *const *argv);
