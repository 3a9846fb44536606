/* Identifies this build of muster. */
#pragma once

#define MUSTER_VERSION "0.2.0"

/* A hash of the sources, which the Makefile computes. Only equal builds share a job. */
extern const char muster_build[];
/* The processor architecture that this executable was built for, as `uname -m` names it. */
extern const char muster_machine[];
