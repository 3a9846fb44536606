/* muster-rank: under any launcher, gives one process its variables, CPUs and GPUs, and becomes it.
 */
#pragma once

int wrapper_main(int argc, char **argv);
