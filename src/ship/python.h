/* Lists a conda environment, a virtual environment or a bare Python so that its copy works in any
 * place. These functions block. */
#pragma once

#include "ship/libraries.h"

#define SHIP_ENVIRONMENT SHIP_OWN "/env"

/* A zeroed struct ships nothing. All the paths are real. */
struct python_tree {
    char *environment; /* NULL for a bare Python */
    char *interpreter; /* NULL, or the Python that is outside the environment, or has none */
    char *library;     /* INTERPRETER's standard library */
    const struct manifest *manifest;
};

void python_tree_fini(struct python_tree *p);

bool python_is_named(const char *program);
/* The real path of the environment whose bin/ holds PROGRAM, which the caller frees, or NULL. */
char *python_environment_of(const char *program);
/* Sets P up for the environment of PROGRAM, or if it has none for PROGRAM itself, which is a
 * Python. Adds the roots to M. */
bool python_tree_init(struct python_tree *p, struct manifest *m, const char *program,
                      struct error *err);
bool python_add_files(const struct python_tree *p, struct manifest *m, struct error *err);
/* Points the libraries that have the environment's path built in at its copy. */
void python_add_settings(const struct python_tree *p, const struct linking *l);
