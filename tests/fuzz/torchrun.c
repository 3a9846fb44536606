/* torchrun's command line and variables. */
#include <string.h>

#include "base/env.h"
#include "cli/torchrun.h"
#include "cli/torchrun_logs.h"
#include "console/rank_logs.h"
#include "fuzz/targets.h"
#include "rank/variables.h"

/* Whatever is accepted is a job on this host alone, or one that joins at a port of its own. */
static bool is_sound(const struct options *o)
{
    const char *store = env_get(&o->env, "MASTER_PORT");
    const char *own = o->join ? strrchr(o->join, ':') : NULL;

    if (!o->apps.v[0].argv.count || !o->mapping.per_host || !store)
        return false;
    if (!o->join)
        return o->this_host_only && !o->nodes;
    return o->nodes > 1 && o->least_nodes && o->least_nodes <= o->nodes &&
           (options_origin(o, "--join") || (own && strcmp(own + 1, store) != 0));
}

static void use(const struct options *o)
{
    struct buf text = {0};

    for (uint32_t rank = 0; rank < 3; rank++) {
        struct log_route route = torchrun_route(&o->torchrun, rank, LOG_STDERR);

        if (route.tagged && !route.to_file)
            abort();
        rank_log_tag(&o->torchrun, rank, rank, "host", &text);
        rank_arguments(&o->apps.v[0].argv, rank, &text);
    }
    buf_fini(&text);
}

/* The first line is the environment, and the rest is the command line. */
void run_torchrun(struct span input)
{
    struct strv env = {0}, words = {0};
    struct options o;
    struct error err;

    strv_add(&env, "MUSTER_SITE_DEFAULTS=");
    strv_add_words(&env, span_cut(&input, '\n'));
    strv_add_words(&words, input);
    if (torchrun_parse(&o, "torchrun", words.v, &env, &err) &&
        !(o.help || o.version || o.keygen || o.status)) {
        if (!is_sound(&o))
            abort();
        use(&o);
    }
    options_fini(&o);
    strv_fini(&env);
    strv_fini(&words);
}

bool seed_torchrun(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "MUSTER_SECRET=k\n--nnodes 2:4 --nproc_per_node=cpu --rdzv-backend c10d --rdzv-id 7 "
        "--rdzv_endpoint [::1]:29400 --rdzv-conf join_timeout=9,is_host=1,keep_alive_interval=2 "
        "a.py",
        "PET_NNODES=3 PET_NODE_RANK=2 PET_MASTER_ADDR=a PET_MASTER_PORT=1100 MUSTER_KEY=k\n"
        "--max-restarts 3 -m pkg.train --lr 1",
        "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE=${role_name}$rank$$:\n--standalone --nproc 2 -t3 "
        "-r 0:1,1:2 --local-ranks-filter 0,2 --log-dir d --no-python p ${local_rank} $local_rank$",
    };

    if (index < LENGTH(seeds))
        buf_puts(out, seeds[index]);
    return index < LENGTH(seeds);
}
