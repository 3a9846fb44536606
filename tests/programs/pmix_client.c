/* pmix_client SCENE: makes, through the real libpmix, requests that no MPI library of the tests
 * makes, and prints the answers. */
#include <pmix.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

enum { CODE_WORLD = -5001, CODE_HOST = -5002, CODE_LAST = -5003, CODE_EARLY = -5004 };

static pmix_proc_t self, world;
static uint32_t size;

static pmix_proc_t peer(pmix_rank_t rank)
{
    pmix_proc_t proc = self;

    proc.rank = rank;
    return proc;
}

static pmix_info_t info_of(const char *key, const void *value, pmix_data_type_t type)
{
    pmix_info_t info = {0};

    PMIx_Info_load(&info, key, value, type);
    return info;
}

static void put(const char *key, const char *text)
{
    PMIx_Put(PMIX_GLOBAL, key, &(pmix_value_t){PMIX_STRING, .data.string = (char *)text});
    PMIx_Commit();
}

static void fence(void)
{
    pmix_info_t collect = info_of(PMIX_COLLECT_DATA, NULL, PMIX_BOOL);

    PMIx_Fence(&world, 1, &collect, 1);
}

static void show(const char *name, pmix_proc_t proc, const char *key, const pmix_info_t *info)
{
    pmix_value_t *value;
    pmix_status_t status = PMIx_Get(&proc, key, info, info ? 1 : 0, &value);

    if (status != PMIX_SUCCESS)
        printf(" %s=%s", name, status == PMIX_ERR_TIMEOUT ? "timeout" : "none");
    else if (value->type == PMIX_STRING)
        printf(" %s=%s", name, value->data.string);
    else
        printf(" %s=%u", name, value->data.uint32);
}

/* In the order of an MPICH that was built for PMIx, which commits each value as it puts it. */
static void start(void)
{
    pmix_info_t immediate = info_of(PMIX_IMMEDIATE, NULL, PMIX_BOOL);
    pmix_proc_t next = peer((self.rank + 1) % size);

    show("coordinates", peer(0), PMIX_FABRIC_COORDINATES, NULL);
    show("map", world, PMIX_ANL_MAP, &immediate);
    put("first", "1");
    put("second", "2");
    fence();
    show("first", next, "first", NULL);
    show("second", next, "second", NULL);
    show("host0", peer(0), PMIX_HOSTNAME, NULL);
    show("last_node", peer(size - 1), PMIX_NODEID, NULL);
}

static void resolve(void)
{
    char *nodes = NULL;
    pmix_proc_t *procs;
    size_t count = 0;

    put("key", "value");
    fence();
    PMIx_Resolve_nodes(self.nspace, &nodes);
    for (char *node = nodes ? strtok(nodes, ",") : NULL; node; node = strtok(NULL, ",")) {
        PMIx_Resolve_peers(node, self.nspace, &procs, &count);
        printf(" %s=", node);
        for (size_t i = 0; i < count; i++)
            printf("%u", procs[i].rank);
    }
}

/* Rank 0 asks for what never comes, and then for a name that comes too late for the first try. */
static void timeouts(void)
{
    pmix_info_t limits[] = {info_of(PMIX_TIMEOUT, &(int){1}, PMIX_INT),
                            info_of(PMIX_WAIT, NULL, PMIX_BOOL)};
    pmix_info_t once[] = {
        info_of("name", "late", PMIX_STRING),
        info_of(PMIX_PERSISTENCE, &(pmix_persistence_t){PMIX_PERSIST_FIRST_READ}, PMIX_PERSIST)};
    pmix_pdata_t found = {.key = "name"};

    if (self.rank != 0)
        return;
    show("get", peer(1), "never", limits);
    printf(" lookup=%s",
           PMIx_Lookup(&found, 1, limits, 2) == PMIX_ERR_TIMEOUT ? "timeout" : "other");
    PMIx_Publish(once, 2);
    printf(" again=%s", PMIx_Lookup(&found, 1, NULL, 0) ? "none" : found.value.data.string);
}

static void group(void)
{
    size_t own = 100 + self.rank, count;
    pmix_info_t cid = info_of("pmix.grp.lclid", &own, PMIX_SIZE), *results;
    pmix_info_t infos[] = {
        info_of(PMIX_GROUP_ASSIGN_CONTEXT_ID, NULL, PMIX_BOOL),
        info_of("pmix.grp.info", &(pmix_data_array_t){PMIX_INFO, 1, &cid}, PMIX_DATA_ARRAY)};
    pmix_proc_t members[16];

    for (uint32_t i = 0; i < size; i++)
        members[i] = peer(i);
    if (!size ||
        PMIx_Group_construct("group", members, size, infos, 2, &results, &count) != PMIX_SUCCESS)
        return;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0) {
            results[i].flags |= PMIX_INFO_QUALIFIER;
            show("next", peer((self.rank + 1) % size), "pmix.grp.lclid", &results[i]);
        }
    }
}

static sem_t heard_last;
static unsigned heard;

static void hear(size_t id, pmix_status_t code, const pmix_proc_t *source, pmix_info_t info[],
                 size_t ninfo, pmix_info_t *results, size_t nresults,
                 pmix_event_notification_cbfunc_fn_t done, void *ctx)
{
    heard |= (source->rank == 0) << (CODE_WORLD - code);
    if (code == CODE_LAST)
        sem_post(&heard_last);
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, ctx);
}

static void notify(pmix_status_t code, pmix_data_range_t range, pmix_info_t *info)
{
    if (self.rank == 0)
        PMIx_Notify_event(code, &self, range, info, info ? 1 : 0, NULL, NULL);
}

/* Rank 0 sends events of each range: one before anybody listens, and one for rank 2 alone. */
static void events(void)
{
    pmix_proc_t chosen = peer(2);
    pmix_info_t only = info_of(PMIX_EVENT_CUSTOM_RANGE, &chosen, PMIX_PROC);

    sem_init(&heard_last, 0, 0);
    notify(CODE_EARLY, PMIX_RANGE_NAMESPACE, NULL);
    fence();
    PMIx_Register_event_handler((pmix_status_t[]){CODE_WORLD, CODE_HOST, CODE_LAST, CODE_EARLY}, 4,
                                NULL, 0, hear, NULL, NULL);
    fence();
    notify(CODE_HOST, PMIX_RANGE_LOCAL, NULL);
    notify(CODE_WORLD, PMIX_RANGE_CUSTOM, &only);
    notify(CODE_LAST, PMIX_RANGE_SESSION, NULL);
    if (self.rank != 0) {
        sem_wait(&heard_last);
        printf(" chosen=%u host=%u early=%u", heard & 1, heard >> 1 & 1, heard >> 3 & 1);
    }
}

static void queries(void)
{
    pmix_query_t sets = {(char *[]){PMIX_QUERY_NUM_PSETS, NULL}},
                 unknown = {(char *[]){PMIX_QUERY_QUEUE_LIST, NULL}};
    pmix_info_t *results;
    size_t count;

    if (PMIx_Query_info(&sets, 1, &results, &count) == PMIX_SUCCESS && count == 1)
        printf(" sets=%zu", results->value.data.size);
    printf(" queues=%s", PMIx_Query_info(&unknown, 1, &results, &count) ? "refused" : "answered");
}

/* More text than the tree holds for a reader that has stopped. */
static void chatter(void)
{
    static char line[10000];

    for (int i = 0; i < 1000; i++) {
        snprintf(line, sizeof line, "%09998d\n", i);

        pmix_info_t text = info_of(PMIX_LOG_STDERR, line, PMIX_STRING);
        PMIx_Log(&text, 1, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"start", start},    {"resolve", resolve}, {"timeouts", timeouts},
                  {"group", group},    {"events", events},   {"queries", queries},
                  {"chatter", chatter}};
    pmix_value_t *value;

    if (argc < 2 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        return 2;
    world = peer(PMIX_RANK_WILDCARD);
    if (PMIx_Get(&world, PMIX_JOB_SIZE, NULL, 0, &value) != PMIX_SUCCESS)
        return 3;
    size = value->data.uint32;
    printf("rank=%u", self.rank);
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
            if (strcmp(argv[word], scenes[i].name) == 0)
                scenes[i].play();
    printf("\n");
    PMIx_Fence(&world, 1, NULL, 0);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
