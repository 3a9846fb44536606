/* muster-rank, a wrapper for use under any launcher. It sets up one rank's variables, CPUs and
 * GPUs, and then execs the rank's program. */
#pragma once

int wrapper_main(int argc, char **argv);
