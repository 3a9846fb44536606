/* For --debug-rank: gives a debugger a terminal of its own, on whichever host its rank runs. */
#pragma once

/* Runs ARGV on a new pseudo-terminal, copies stdin to that and its output to stdout, and returns
 * the exit status. Descriptor 3, the rank's link to its daemon, goes along. */
int terminal_run(char *const *argv);
