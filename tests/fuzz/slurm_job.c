/* What scontrol prints of a job and its batch script. */
#include "placement/slurm_job.h"
#include "fuzz/targets.h"

void run_slurm_job(struct span input)
{
    if (slurm_read_fate("7", input) != SLURM_RUNNING && !span_has_text(input, "JobId="))
        abort();
    if (slurm_read_no_kill(input) && !span_has_text(input, "-k"))
        abort();
}

bool seed_slurm_job(unsigned index, struct buf *out)
{
    if (index == 0)
        buf_puts(out, "JobId=8 JobName=a\n   JobState=RUNNING Reason=None\nJobId=7 JobName=b\n"
                      "   JobState=COMPLETING Reason=TimeLimit PreemptTime=None\n");
    if (index == 1)
        buf_puts(out, "#!/bin/sh\r\n#SBATCH -N 3 --no-kill # -k\r\n   SubmitLine=sbatch -k job\n");
    return index < 2;
}
