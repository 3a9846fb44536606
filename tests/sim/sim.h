/* A job on a made-up operating system. The launcher, from its command line on, and the daemons are
 * the shipped objects. What is made up is the clock, the descriptors, the logins and the ranks. */
#pragma once

#include "base/buf.h"
#include "base/list.h"
#include "base/log.h"
#include "base/loop.h"

/* In microseconds of CPU, unless said otherwise. docs/simulator.md has their sources. */
struct costs {
    uint64_t login_wait;   /* elapsed */
    uint64_t latency;      /* elapsed, for each message */
    uint64_t login_parent; /* the agent's fork and exec, and the handshake */
    uint64_t login_child;  /* the shells, the daemon and its guard */
    uint64_t fork;         /* one rank's life */
    uint64_t message;      /* at each end of a link; once on a rank's socket */
    uint64_t megabyte;     /* at each end */
    unsigned shared_cores; /* 0 if each process has a core to itself */
    bool meters_launcher;  /* it also pays the CPU time that its code really takes here */
};

enum library { LIBRARY_PLAIN, LIBRARY_OPEN_MPI, LIBRARY_MPICH5, LIBRARY_MPICH4 };

enum fault {
    FAULT_NONE,

    FAULT_EXIT, /* of a rank */
    FAULT_CRASH,
    FAULT_ABORT,
    FAULT_NO_FINALIZE,
    FAULT_NO_INIT,

    FAULT_DAEMON_DIES, /* of a host */
    FAULT_DAEMON_FREEZES,
    FAULT_CUT_OFF,
    FAULT_NO_LOGIN,

    FAULT_INTERRUPT, /* of the launcher */
    FAULT_COUNT,
};

static inline bool strikes_rank(enum fault fault)
{
    return fault >= FAULT_EXIT && fault <= FAULT_NO_INIT;
}

static inline bool strikes_host(enum fault fault)
{
    return fault >= FAULT_DAEMON_DIES && fault <= FAULT_NO_LOGIN;
}

static inline uint8_t fault_status(enum fault fault)
{
    static const uint8_t statuses[FAULT_COUNT] = {0, 3, 139, 7, 1, 1, 125, 125, 125, 125, 130};

    return statuses[fault];
}

enum mode {
    MODE_PLAIN,
    MODE_SURVIVE,
    MODE_SPARES,  /* SLACK of the hosts are */
    MODE_ELASTIC, /* it can do without SLACK of the hosts */
};

struct strike {
    enum fault fault;
    uint32_t victim;  /* a rank or a host */
    uint64_t at;      /* a step of the rank's, or else the number of an event */
    uint32_t repeats; /* attempts after the first in which the rank fails too */
    bool stays_down;  /* the host takes no login after it */
};

enum { SICK_STATUS = 9 };
enum { STRIKES = 2 }; /* only the first may be of a rank */

struct scenario {
    uint32_t hosts, each, fanout;
    uint32_t fences;
    uint32_t put_bytes;          /* for each rank; 0 for none */
    uint32_t line_bytes;         /* that a rank prints at each step; 0 for none */
    uint32_t spawns, spawn_size; /* worlds that rank 0 spawns */
    enum library library;        /* whose requests the ranks copy; only a plain one has faults */
    bool pmix;                   /* and not PMI-1 */
    uint32_t tasks;              /* for a pool with EACH slots a host; 0 for one job */
    bool varied_tasks;           /* in size and in fate; otherwise each is one rank that exits */
    uint32_t
        sick_every;   /* 0, or the distance between hosts where every rank exits with SICK_STATUS */
    uint64_t task_us; /* how long a task's ranks work */
    uint64_t signal_us; /* PASSED_SIGNAL comes by this long after a fence; 0 for never */
    enum mode mode;
    uint32_t restarts, slack;
    uint32_t sick_hosts; /* if not 0, sick.c plays the ranks */
    bool checks;         /* --check and --check-pairs */
    bool grows;          /* the last host takes no login at first, and the ranks outlast that */
    bool head_only;      /* only the launcher can log in */
    bool stubborn;       /* every third rank ignores SIGTERM */
    bool slow_reader;    /* of the launcher's stdout */
    uint64_t jitter;     /* up to this much is added to every wait */
    struct strike strikes[STRIKES];
    struct costs costs;
    uint64_t seed;
    bool verbose;       /* show the timeline */
    uint32_t timeout_s; /* unless it is 0, the ranks hang until this --timeout */
};

struct result {
    uint64_t opened_us, started_us, ended_us; /* the first rank; the last; the job */
    uint64_t bytes, descriptors;              /* each at the process that has most */
    uint64_t memory, daemon_memory;           /* the launcher's peak, and the largest daemon's */
    uint64_t last_memory;                     /* the launcher's, as it exits */
    uint64_t metered_us, messages;            /* the launcher's; its reads and writes of links */
    uint64_t events;                          /* until the launcher's exit */
    uint64_t stacks_us;                       /* when the launcher printed stacks */
    int status;
    char verdict[512];        /* the launcher's last line, other than a hint */
    uint32_t struck[STRIKES]; /* times that each came */
    uint32_t down;            /* hosts that take no login */
    bool missed_first_login;  /* a host was down, or late, before it had ever had a daemon */
    uint32_t calls;           /* from daemons that have lost their parents */
    uint32_t attempts;        /* in which a rank started */

    /* Of the last attempt. */
    uint32_t size, started; /* its first world, and how many of all its worlds' ranks started */
    uint32_t finished;      /* ran to their end */
    uint32_t heard;         /* of those, with all their output shown */
    uint32_t victims;       /* of a fault, their own or their host's */
    uint32_t survivors;     /* finished, and were no victims */

    uint32_t logged_tasks, failed_tasks; /* by each task's last record */
    uint32_t lost_to_sickness, reruns;   /* of tasks */
    uint32_t set_aside, came_back;       /* hosts of a pool */
    bool has_slots;                      /* a pool, at its end */
    bool signalled;

    char wrong[160]; /* empty, or the promise that was broken */
    uint32_t digest; /* of every event and its time */
};

/* Each job runs in a child process, so that the shipped code starts with its statics fresh. */
struct result simulate(const struct scenario *s);
/* From now on, every system call that could touch a file, a socket or a process fails. */
bool sim_confine(void);

extern const struct costs measured;
int run_faults(uint64_t first, uint64_t count);
int run_sick_hosts(uint64_t first, uint64_t count);
int run_pools(uint64_t first, uint64_t count);
int run_hang(uint32_t hosts, uint32_t each);

/* The rest is shared by the simulator's own files. */

/* Defines what the shipped objects get when they call NAME. sim.mk finds these. */
#define REPLACE(type, name, ...)                                                                   \
    __typeof__(name) __wrap_##name, __real_##name;                                                 \
    type __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name

#define NEVER UINT64_MAX
#define PASSED_SIGNAL SIGUSR2 /* a daemon has its own use for SIGUSR1 */

/* The launcher, or a daemon. */
struct process {
    struct list_link link;
    uint32_t host; /* NO_HOST for the launcher */
    struct process *parent;
    struct loop *loop;
    struct daemon *daemon;
    log_sink *sink;
    void *sink_ctx;
    bool gone, frozen, faulty;
    uint64_t cut_at; /* NEVER, or since when the network has dropped its packets */

    uint64_t clock; /* moves only while it waits */
    uint64_t busy_until, timer_at;
    bool woken;
    unsigned workers;
    unsigned turns; /* in which its clock has not moved */

    struct list ready; /* descriptors that may be */
    struct file *signals, *pmix_port;
    struct list ranks; /* until they are reaped */

    uint32_t account;
    uint64_t bytes, blocks, memory, descriptors;
};

extern struct sim {
    const struct scenario *s;
    struct result *result;
    uint64_t now, random, events;
    struct process launcher, *current;
    struct list daemons;
    struct sim_host {
        struct process *daemon; /* the latest */
        bool down;
        bool was_lost; /* with an earlier daemon */
    } * hosts;
} sim;

/* engine.c: the clock and the queue of events */
void sim_at(uint64_t at, callback *act, void *ctx);
bool sim_step(void); /* false if nothing is left to happen in any reasonable time */
uint64_t sim_spend(struct process *p, uint64_t cost); /* returns when that work will be done */
/* Go round a made-up system call, whose cost is modelled and so must not be metered too. */
void meter_pause(void);
bool sim_is_metered(void); /* whether the launcher is running, and pays for its CPU time */
void meter_resume(void);
uint64_t sim_jitter(void);
uint64_t sim_draw(uint64_t below);
_Noreturn void sim_wrong(const char *format, ...) PRINTF(1);

/* heap.c: each block belongs to the process that was current when it was made */
void *sim_alloc(size_t size); /* belongs to none */
void sim_append(struct buf *to, struct span bytes);
void heap_open_account(struct process *p); /* the blocks that it had now belong to none */
/* Disowns the blocks that OBJECT points to, which is meant to last as long as its process. */
void heap_disown_held(struct process *p, const void *object, size_t size);
size_t heap_size_of(const void *block);
void heap_check_empty(const struct process *p);

/* files.c: one end of a pipe or a socket */
struct file {
    struct process *owner;
    struct file *peer;
    struct buf input;
    bool ended; /* nothing will follow the input */
    bool remote, connecting, refused, listed;
    uint8_t events; /* in the owner's epoll set */
    uint16_t references;
    int fd; /* -1 once the owner has closed it */
    uint64_t last_arrival;
    struct rank *rank; /* that reads its daemon's replies here */
    void *data;        /* for epoll */
    struct list_link in_ready;
};

struct file *file_new(struct process *owner);
struct file *file_of(int fd); /* or NULL */
void file_pair(struct process *a, struct process *b, int ends[2]);
void file_receive(struct file *f, struct span bytes); /* none is the end */
void file_send(struct file *f, struct span bytes);
void file_drop(struct file *f);
void file_connected(struct file *f);
void files_close_all(struct process *p);
bool files_are_ready(struct process *p);

/* process.c */
struct process *process_enter(struct process *p); /* returns the one that was current */
void process_wake(struct process *p);
void process_wait(int timeout_ms);
void process_signal(struct process *p, int number);
void process_start_daemon(struct process *p, int link_fd);
struct process *process_new(uint32_t host, struct process *parent);
void process_kill(void *process);

/* buffers.c */
void buffers_end_turn(void);

/* network.c */
struct file *network_call_pmix_port(struct process *p); /* returns the caller's end */

/* tasks.c */
size_t tasks_read(char *out, size_t size); /* the launcher's stdin */
void tasks_take_record(struct span line);  /* from the task log */
void tasks_take_notice(struct span line);  /* from the launcher's stderr */
uint32_t tasks_slots_left(void);           /* on the hosts that were never lost */
bool host_is_sick(uint32_t host);

/* ranks.c */
void rank_take_reply(struct rank *r);
void ranks_hasten_signal(void);
void ranks_sweep(struct process *p);
void ranks_take_line(struct span line); /* from the launcher's stdout */
void ranks_check_gone(void);            /* as the launcher exits */
void ranks_check_end(void);

/* hosts.c */
bool is_forsaken(const struct process *p); /* a fault has cut it off from the launcher for good */
void fault_strike(size_t index);
