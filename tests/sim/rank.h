/* A made-up rank. ranks.c has its process, programs.c decides what it asks of its daemon, and
 * protocols.c spells that in PMI-1 or PMIx. */
#pragma once

#include "sim/sim.h"

enum ask_kind {
    ASK_NOTHING,
    ASK_INIT,
    ASK_JOB_INFO,
    ASK_TRIFLE, /* any request that the daemon answers at once, with a few bytes */
    ASK_PUT,
    ASK_FENCE,
    ASK_GET,
    ASK_SPAWN,
    ASK_ABORT,
    ASK_FINALIZE,
    ASK_EXIT,
};

struct ask {
    enum ask_kind kind;
    uint32_t peer;  /* whose put a get wants */
    uint32_t round; /* which of that rank's puts */
};

struct rank {
    struct list_link link;
    struct process *daemon;
    struct file *files[4], *server; /* the last is its PMI_FD, or its call to the PMIx port */
    const char *world;              /* the name; one pointer for all its ranks */
    const struct strike *strike;    /* NULL unless it is to fail */
    pid_t pid;
    uint32_t start_ticks;
    uint32_t task, attempt, rank, size;
    uint32_t step, spawns, fences;
    struct ask asked;
    uint32_t printed, shown; /* lines */
    uint16_t status;
    uint8_t fatal_signal, signals; /* how often it has had PASSED_SIGNAL */
    bool spawned, stubborn, waits, awaits_signal, exited, reaped, finished, misbehaved;
};

/* ranks.c */
void rank_leave(struct rank *r, int status);
bool rank_is_victim(const struct rank *r);
bool rank_has_sound_peer(const struct rank *r, uint32_t peer);

/* programs.c */
struct ask program_request(struct rank *r, uint32_t step);
uint32_t program_last_step(void); /* of LIBRARY_PLAIN: its finalize */

/* protocols.c */
void protocol_send(struct rank *r, struct ask request);
void protocol_check_reply(const struct rank *r, struct span reply);

/* sick.c */
void sick_start_rank(struct rank *r, bool is_check);

/* tasks.c */
void tasks_note_start(struct rank *r);
bool task_hangs(uint32_t task);
