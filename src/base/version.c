#include "base/version.h"

const char muster_build[] = MUSTER_BUILD;
const char muster_machine[] = MUSTER_MACHINE;
