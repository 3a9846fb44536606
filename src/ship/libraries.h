/* Lists what a dynamic program needs on a host that has nothing: its loader, its libraries, and the
 * plugins of its MPI library. These functions block. */
#pragma once

#include "base/elf.h"
#include "ship/manifest.h"

#define SHIP_LIBRARIES SHIP_OWN "/lib"
#define SHIP_PLUGIN_LIBRARIES SHIP_OWN "/libraries" /* has no part of the C library */

struct linking {
    struct manifest *manifest;
    const struct elf *elf;  /* the program's */
    const struct strv *env; /* the variables that the program would have here */
    struct strv *settings;  /* gets the variables that lead its libraries to their shipped files */
};

/* Adds the loader and all the libraries of PROGRAM, and those that the manifest's plugins need, to
 * SHIP_LIBRARIES. */
bool libraries_add_all(const struct linking *l, const char *program, struct error *err);
/* Adds what the manifest's plugins need to SHIP_PLUGIN_LIBRARIES. */
bool libraries_add_for_plugins(const struct linking *l, struct error *err);
/* Sets NAME to the shipped file PATH, unless the user has set it. */
void libraries_point_at(const struct linking *l, const char *name, const char *path);
