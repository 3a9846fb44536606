/* --doctor: the owner of a fleet whose hosts are examined. Its job starts no rank. The job carries
 * the settings to the hosts, and provides the time limit, the report and the verdict. */
#pragma once

#include "launcher/sole_job.h"

/* The result lasts as long as the process. */
struct sole_job *examination_new(const struct sole_job_setup *setup);
