/* Turns a function's symbol into the name that its author wrote. */
#pragma once

#include "base/buf.h"

/* A C++ name keeps its namespaces and classes, and loses its parameters and template arguments:
 * "c10d::Work::wait". A Fortran module's procedure becomes "module::procedure". A version, or a
 * suffix for a compiler's clone, is dropped. Any other symbol is added as it is. */
void demangle(struct span symbol, struct buf *out);
