/* What a job says of itself to the user: while it waits, in --status, and when it has ended. */
#pragma once

#include "blame/blame.h"
#include "job/types.h"
#include "status/collect.h"

/* Appends, for example, "waiting for 2 of 40 hosts: n7, n9". For the stages before JOB_RUN. */
void job_describe_wait(struct job *job, struct buf *out);
struct surveys *job_surveys(struct job *job);   /* what answers --status */
uint64_t job_started_ms(const struct job *job); /* since 1970 */

/* These are for a job that is over. A failure to deliver its output may still change the verdict.
 */
struct error job_verdict(const struct job *job);
/* The warning that ranks ran as separate MPI jobs of one rank each. NULL if they did not. */
const struct error *job_solo_warning(const struct job *job);
void job_add_culprits_words(const struct job *job, struct buf *out);
void job_print_usage(const struct job *job);        /* with --summary */
const char *job_report_path(const struct job *job); /* NULL without --report */
void job_format_report(const struct job *job, const struct error *verdict, struct buf *out);

/* The rest is for job/job.c. */

void summary_for_status(void *job, struct job_summary *out);
void summary_list_spares(const struct job *job, struct strv *names);
/* For a job that has run out of time: prints the ranks' stacks, keeps them for the report, and adds
 * what they show to the message of the time limit. */
void summary_print_diagnosis(struct job *job, const struct survey *survey);
/* Prints the last words of an attempt that is over, and adds the attempt to the report. */
void summary_record_attempt(struct job *job, const struct blame *blame);
