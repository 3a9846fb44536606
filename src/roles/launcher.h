/* muster, mpirun, mpiexec: reads the request, and does what it asks. */
#pragma once

int launcher_main(int argc, char **argv);
int torchrun_main(int argc, char **argv); /* the same, with torchrun's options */
