/* What Slurm's commands say about the job that muster runs in. */
#pragma once

#include "placement/hosts.h"

/* Adds what `scontrol --details show job` prints to OUT, with times as seconds since 1970. Blocks.
 * ENV is the launcher's environment, here and below. */
void slurm_job_show(const struct strv *env, struct buf *out);
/* The rest of the first word in TEXT that starts with KEY, such as "JobState="; empty if none. */
struct span slurm_field(struct span text, const char *key);

enum slurm_fate {
    SLURM_RUNNING, /* or Slurm has not said */
    SLURM_CANCELLED,
    SLURM_OUT_OF_TIME,
    SLURM_PREEMPTED,
    SLURM_NODE_FAILED,
    SLURM_ENDED, /* for a reason that Slurm has not given */
};

/* Whether Slurm is ending the job, and why. Blocks. */
enum slurm_fate slurm_job_fate(const struct strv *env);
/* The same, from the text that slurm_job_show gives. */
enum slurm_fate slurm_read_fate(const char *job_id, struct span shown);

/* Adds to FAILED the nodes that the job began with and no longer has, unless Slurm is ending the
 * whole job. Blocks. */
void slurm_job_failed_nodes(const struct strv *env, struct hosts *failed);

/* Whether the job is known to have been submitted with --no-kill, without which Slurm ends the job
 * when one of its nodes fails. Slurm shows that setting nowhere, so this searches the variables,
 * the command line and the script that could have set it. Blocks. */
bool slurm_job_has_no_kill(const struct strv *env);
/* Whether an #SBATCH line or a SubmitLine in TEXT has that option. */
bool slurm_read_no_kill(struct span text);

/* Asks Slurm when the job ends, unless SLURM_JOB_END_TIME says, as it does from 23.02. Blocks. */
void slurm_job_find_end(const struct strv *env);
/* The time until the job ends, or UINT64_MAX if that is not known. */
uint64_t allocation_left_ms(void);
