/* Every parser, as a function of bytes that aborts if an invariant breaks. libFuzzer drives them at
 * length, and the unit tests briefly, from the same seeds. */
#pragma once

#include "base/buf.h"

struct target {
    const char *name;
    void (*run)(struct span input);
    /* Adds valid input number INDEX; false when there are no more. */
    bool (*seed)(unsigned index, struct buf *out);
};

extern const struct target targets[];
extern const size_t ntargets;

/* Those that are in targets.c. */
void run_pmi1(struct span input);
bool seed_pmi1(unsigned index, struct buf *out);
void run_pmi2(struct span input);
bool seed_pmi2(unsigned index, struct buf *out);
void run_pmix(struct span input);
bool seed_pmix(unsigned index, struct buf *out);
void run_noise(struct span input);
bool seed_noise(unsigned index, struct buf *out);
void run_tls(struct span input);
bool seed_tls(unsigned index, struct buf *out);
void run_frames(struct span input);
bool seed_frames(unsigned index, struct buf *out);
void run_text(struct span input);
bool seed_text(unsigned index, struct buf *out);

/* Those that are in pool.c. */
void run_tasks(struct span input);
bool seed_tasks(unsigned index, struct buf *out);
void run_demand(struct span input);
bool seed_demand(unsigned index, struct buf *out);

/* Those that are in parsers.c. */
void run_slurm(struct span input);
bool seed_slurm(unsigned index, struct buf *out);
void run_site_files(struct span input);
bool seed_site_files(unsigned index, struct buf *out);
void run_last_words(struct span input);
bool seed_last_words(unsigned index, struct buf *out);
void run_defaults(struct span input);
bool seed_defaults(unsigned index, struct buf *out);
void run_rankfile(struct span input);
bool seed_rankfile(unsigned index, struct buf *out);
void run_elf(struct span input);
bool seed_elf(unsigned index, struct buf *out);
void run_death(struct span input);
bool seed_death(unsigned index, struct buf *out);
void run_attach(struct span input);
bool seed_attach(unsigned index, struct buf *out);
void run_spawn(struct span input);
bool seed_spawn(unsigned index, struct buf *out);

/* Those that are in stacks.c. */
void run_stack(struct span input);
bool seed_stack(unsigned index, struct buf *out);
void run_image(struct span input);
bool seed_image(unsigned index, struct buf *out);
void run_python(struct span input);
bool seed_python(unsigned index, struct buf *out);
void run_demangle(struct span input);
bool seed_demangle(unsigned index, struct buf *out);

/* And in sockets.c. */
void run_sockets(struct span input);
bool seed_sockets(unsigned index, struct buf *out);

/* Those that are in ship.c. */
void run_fetch(struct span input);
bool seed_fetch(unsigned index, struct buf *out);
void run_ignore(struct span input);
bool seed_ignore(unsigned index, struct buf *out);

/* And in bars.c. */
void run_bars(struct span input);
bool seed_bars(unsigned index, struct buf *out);

/* And in slurm_job.c. */
void run_slurm_job(struct span input);
bool seed_slurm_job(unsigned index, struct buf *out);

/* And in torchrun.c. */
void run_torchrun(struct span input);
bool seed_torchrun(unsigned index, struct buf *out);

/* And in torch_store.c. */
void run_torch_store(struct span input);
bool seed_torch_store(unsigned index, struct buf *out);

/* Has a caller and an answerer exchange bytes until neither has more to say. */
struct codec;
void shake_hands(struct codec *caller, struct codec *answerer);
const struct identity *test_identity(void);
