#include "job/summary.h"

#include <string.h>

#include "blame/verdict.h"
#include "job/state.h"
#include "status/hang.h"
#include "status/print.h"

static const char *const stage_names[] = {"join", "launch", "ship", "run", "end", "over", "over"};

struct error job_verdict(const struct job *job)
{
    struct blame blame = blame_assign(&job->attempt.evidence);

    return verdict_of(&blame);
}

const struct error *job_solo_warning(const struct job *job)
{
    return job->attempt.evidence.solo_warning;
}

void job_add_culprits_words(const struct job *job, struct buf *out)
{
    struct blame blame = blame_assign(&job->attempt.evidence);

    verdict_add_culprits_words(&blame, out);
}

void job_print_usage(const struct job *job)
{
    struct buf text = {0};

    if (job->context.usage)
        usage_format(job->context.usage, job->created_us, &text);
    output_say(job->context.output, buf_span(&text));
    buf_fini(&text);
}

const char *job_report_path(const struct job *job)
{
    return job->plan.options->report;
}

void job_format_report(const struct job *job, const struct error *verdict, struct buf *out)
{
    struct blame blame = blame_assign(&job->attempt.evidence);

    report_format(&job->report, plan_apps(&job->plan), &blame, verdict, out);
}

struct surveys *job_surveys(struct job *job)
{
    return &job->surveys;
}

uint64_t job_started_ms(const struct job *job)
{
    return job->report.started_ms;
}

void job_describe_wait(struct job *job, struct buf *out)
{
    buf_puts(out, "waiting for ");
    if (job->stage < JOB_SHIP && shipping_is_listing(&job->shipping))
        buf_puts(out, "the shipped files to be listed, and for ");
    if (job->stage == JOB_SHIP)
        shipping_describe(&job->shipping, out);
    else
        job->ops->describe_wait(job->context.tree.ctx, out);
}

void summary_list_spares(const struct job *job, struct strv *names)
{
    if (job->ops->list_spares)
        job->ops->list_spares(job->context.tree.ctx, names);
}

void summary_for_status(void *ctx, struct job_summary *out)
{
    struct job *job = ctx;
    struct blame so_far = blame_assign(&job->attempt.evidence);

    *out = (struct job_summary){.phase = stage_names[job->stage],
                                .restart = job->attempt.restart,
                                .running = job->stage == JOB_RUN};
    out->output_is_stuck = job->stage >= JOB_RUN && output_is_stuck(job->context.output);
    out->history = &job->history;
    if (job->stage == JOB_RUN)
        summary_list_spares(job, &out->spares);
    if (job->stage < JOB_RUN)
        job_describe_wait(job, &out->activity);
    else
        buf_printf(&out->activity, "the job is ending%s%s", so_far.cause ? ", because " : "",
                   so_far.cause ? so_far.culprit->error.cause : "");
}

/* The observation of the first time limit that the attempt has reached, or NULL. */
static struct observation *find_time_limit(const struct evidence *evidence)
{
    for (size_t i = 0; i < evidence->count; i++)
        if (evidence->observations[i]->cause == CAUSE_TIMEOUT ||
            evidence->observations[i]->cause == CAUSE_IDLE)
            return evidence->observations[i];
    return NULL;
}

void summary_print_diagnosis(struct job *job, const struct survey *survey)
{
    struct observation *limit = find_time_limit(&job->attempt.evidence);
    struct buf *reported = &job->attempt.reports.stacks, text = {0};

    if (reported->len) /* both --timeout and --idle-timeout have expired */
        return;
    if (job->name)
        notice("%s has run out of time:", job->name);
    hang_stacks_json(survey, NULL, reported);
    hang_stacks_text(survey, &text);
    output_say(job->context.output, buf_span(&text));
    buf_clear(&text);
    if (diagnosis_verdict(survey, &text) && limit) {
        struct error both;

        fail(&both, "%s; %s", limit->error.cause, buf_string(&text));
        memcpy(limit->error.cause, both.cause, sizeof both.cause);
    } else {
        notice("%s", buf_string(&text));
    }
    buf_fini(&text);
}

void summary_record_attempt(struct job *job, const struct blame *blame)
{
    struct phase_time phases[JOB_END + 1];
    struct error verdict = verdict_of(blame);
    struct buf text = {0};

    for (enum job_stage stage = 0; stage <= JOB_END; stage++) {
        enum job_stage next = stage + 1;

        while (!job->entered_us[next])
            next++;
        phases[stage] = (struct phase_time){.name = stage_names[stage]};
        if (!job->entered_us[stage])
            continue;
        phases[stage].us = job->entered_us[next] - job->entered_us[stage];
        if (log_is_verbose())
            buf_printf(&text, "%s %s %.3f s", text.len ? "," : "", stage_names[stage],
                       (double)phases[stage].us / 1e6);
    }
    trace("where the time went:%s", buf_string(&text));
    buf_clear(&text);
    verdict_add_last_words(blame, &text);
    output_say(job->context.output, buf_span(&text));
    buf_fini(&text);
    xreplace(&job->verdict, verdict.cause);
    if (job->context.usage)
        usage_end_attempt(job->context.usage, job->entered_us[JOB_RUN], job->entered_us[JOB_END]);
    if (job->plan.options->report)
        report_add_attempt(&job->report, job->attempt.restart, blame, phases, LENGTH(phases),
                           &job->attempt.reports, &job->history.spares);
}
