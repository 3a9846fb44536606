/* A pool's slots, CPUs and GPUs, and which of them are free. The pool only counts them; each daemon
 * picks the CPUs and GPUs themselves. pool/claim.h finds where a job fits. This module makes no
 * system call. */
#pragma once

#include "placement/host_info.h"
#include "placement/hosts.h"

enum {
    GPU_PARTS = 720720, /* the unit in which GPUs are counted; every number up to 16 divides it */
    FREE_CLASSES = 64,  /* hosts with this many free slots or more are all alike to the index */
};

struct resources {
    uint32_t slots, cpus, gpus; /* GPUS counts GPU_PARTS for each */
};

/* Whether a host takes new jobs. Jobs that already run there are not affected. */
enum standing {
    STANDING_OPEN,
    STANDING_CHECKING, /* jobs wait until it has been checked */
    STANDING_BARRED,   /* it has failed its check, and counts as lost */
};

struct host_slots {
    struct host_info info;
    struct resources all, free; /* both are zeros while the host is lost */
    struct resources lent;      /* by tasks whose launches wait or run; no other job may use this */
    struct resources borrowed;  /* what launches use */
    uint32_t gpu_sharers;       /* of the jobs that hold its GPUs, which must all agree */
    uint32_t withheld;          /* slots that stay unused, as the host ran short of something */
    enum standing standing;
    bool is_avoided; /* it seems sick, so it gets only jobs that fit nowhere else */
    bool is_failing; /* a job that has failed here waits for another host */
};

struct slots {
    struct hosts names;
    struct host_slots *v;
    size_t count;
    uint64_t all, free;  /* totals of slots, over the hosts that are neither lost nor barred */
    size_t usable;       /* how many such hosts there are */
    uint32_t local_host; /* the launcher's own, or NO_HOST */

    /* An index of the hosts by their number of free slots: a bit set for each number. */
    uint64_t *by_free;
    size_t words;
    uint32_t hosts_with_free[FREE_CLASSES + 1];
};

/* A job's part of one host. */
struct portion {
    uint32_t host, ranks;
    struct resources taken, lent;
};

struct portions {
    struct portion *v;
    size_t count;
    uint32_t gpu_sharers;
    bool is_borrowed; /* the job is a launch inside a task */
};

/* INFO has an entry for each of HOSTS. Both are copied. */
void slots_init(struct slots *s, const struct hosts *hosts, const struct host_info *info);
void slots_fini(struct slots *s);
/* Takes the present names of the hosts. Hosts past the old end of the list start as lost ones. */
void slots_rename(struct slots *s, const struct hosts *hosts);
/* A lost host, or another machine under its number, has come up. All its slots are free. */
void slots_gain(struct slots *s, uint32_t host, const struct host_info *info);
/* The portions that jobs have on HOST must be zeroed too. */
void slots_lose(struct slots *s, uint32_t host);
void slots_set_standing(struct slots *s, uint32_t host, enum standing standing);

/* Walks the hosts that have free slots, from the fullest to the emptiest. The caller sets FREE to
 * the least number that it wants, and zeroes NEXT. */
struct free_cursor {
    uint32_t free, next;
};
bool slots_next_free(const struct slots *s, struct free_cursor *at, uint32_t *host);

/* Moves up to WANTED from the host's free resources to P, which is one of ALL. */
void slots_occupy(struct slots *s, const struct portions *all, struct portion *p,
                  struct resources wanted);
void slots_vacate(struct slots *s, struct portions *p);    /* P keeps its list of hosts */
void slots_give_back(struct slots *s, struct portions *p); /* and empties P */
void portions_fini(struct portions *p);

/* A task frees what it holds for launches to use, and later takes that back. slots_reclaim returns
 * false, and takes nothing, while launches still use some of it. */
void slots_lend(struct slots *s, struct portions *p, bool with_gpus);
bool slots_reclaim(struct slots *s, struct portions *p);

struct resources resources_less(struct resources a, struct resources b); /* stops at zero */
/* Whether a job that wants SHARERS ranks on a GPU can have any of the host's. */
bool slots_gpus_suit(const struct host_slots *h, uint32_t sharers);
/* The CPUs that go with one slot. */
uint32_t slots_cpus_each(const struct slots *s, uint32_t host);
