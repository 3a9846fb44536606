#include "pmi/pmix/jobinfo.h"

#include "pmi/apps.h"
#include "pmi/modex.h"
#include "pmi/pmix/codec.h"

static void add_text(struct buf *out, const char *key, const char *text)
{
    v21_add_string(v21_add_kval(out, key, V21_STRING), span_of(text));
}

static void add_u32(struct buf *out, const char *key, uint32_t value)
{
    buf_u32(v21_add_kval(out, key, V21_UINT32), value);
}

/* Appends BLOB, which holds a rank and then that rank's keys, and frees BLOB. */
static void add_blob_take(struct buf *out, struct buf *blob)
{
    v21_add_bytes(v21_add_kval(out, "pmix.pblob", V21_BYTES), buf_span(blob));
    buf_fini(blob);
}

/* Adds each program's size and first rank, for MPI_INFO_ENV. Open MPI needs them only if there are
 * several programs. */
static void add_apps(const struct apps *apps, struct buf *out)
{
    struct buf sizes = {0}, firsts = {0};

    pmi_describe_apps(apps, &sizes, &firsts);
    add_text(out, "OMPI_APP_SIZES", buf_string(&sizes));
    add_text(out, "OMPI_FIRST_RANKS", buf_string(&firsts));
    buf_fini(&sizes);
    buf_fini(&firsts);
}

/* Open MPI needs the ranks' locality strings to split a communicator by socket or cache, but never
 * asks for them, so they are sent in advance. */
static void add_localities(const struct pmi_world *w, const struct pmi_rank *self, struct buf *out)
{
    for (const struct pmi_rank *r = w->ranks; r < w->ranks + w->nranks; r++) {
        struct buf blob = {0};

        if (!r->locality)
            continue;
        buf_u32(v21_add_item(&blob), r->rank);
        add_text(&blob, "pmix.locstr", r->locality);
        if (r == self)
            add_text(&blob, "pmix.cpuset", r->cpus);
        add_blob_take(out, &blob);
    }
}

/* Describes this host twice, since libpmix 2 reads the plain keys and libpmix 3.1 only the
 * array. */
static void add_host(const struct pmi *pmi, const struct pmi_world *w, struct buf *out)
{
    struct buf peers = {0};

    for (size_t i = 0; i < w->nranks; i++)
        buf_printf(&peers, "%s%u", i ? "," : "", w->ranks[i].rank);
    add_u32(out, "pmix.local.size", (uint32_t)w->nranks);
    add_text(out, "pmix.lpeers", buf_string(&peers));

    buf_u16(v21_add_kval(out, "pmix.node.arr", V21_ARRAY), V21_INFO);
    v21_add_size(out, 4);
    v21_add_string(v21_add_info(out, "pmix.hname", V21_STRING), span_of(pmi->host_name));
    buf_u32(v21_add_info(out, "pmix.nodeid", V21_UINT32), pmi->host);
    buf_u32(v21_add_info(out, "pmix.local.size", V21_UINT32), (uint32_t)w->nranks);
    v21_add_string(v21_add_info(out, "pmix.lpeers", V21_STRING), buf_span(&peers));
    buf_fini(&peers);
}

static void add_self(const struct pmi *pmi, const struct pmi_rank *self, struct buf *out)
{
    const struct world *plan = self->world->plan;
    const char *tmpdir = pmi->ops->tmpdir(pmi->ctx, plan->id);
    const char *topology = pmi->ops->hwloc_xml ? pmi->ops->hwloc_xml(pmi->ctx, plan->id) : NULL;
    struct buf blob = {0};

    if (topology) /* sent in advance, since libpmix itself never asks for the topology */
        add_text(out, "pmix.hwlocxml2", topology);
    if (tmpdir) {
        add_text(out, "pmix.tmpdir", tmpdir);
        add_text(out, "pmix.nsdir", tmpdir);
        buf_u8(v21_add_kval(out, "pmix.tdir.rmclean", V21_BOOL), true);
    }
    buf_u32(v21_add_item(&blob), self->rank);
    buf_u16(v21_add_kval(&blob, "pmix.lrank", V21_UINT16), self->local_rank);
    buf_u16(v21_add_kval(&blob, "pmix.nrank", V21_UINT16), self->host_rank);
    add_u32(&blob, "pmix.appnum", self->app);
    add_text(&blob, "pmix.hname", pmi->host_name);
    add_u32(&blob, "pmix.nodeid", pmi->host);
    if (plan->parent_name) {
        buf_u8(v21_add_kval(&blob, "pmix.spawned", V21_BOOL), true);
        v21_add_proc(v21_add_kval(&blob, "pmix.parent", V21_PROC), plan->parent_name,
                     plan->parent_rank);
    }
    add_blob_take(out, &blob);
}

void jobinfo_add(const struct pmi *pmi, const struct pmi_world *w, const struct pmi_rank *self,
                 struct buf *out)
{
    v21_add_string(v21_add_item(out), span_of(w->name));
    add_u32(out, "pmix.job.size", w->plan->size);
    add_u32(out, "pmix.max.size", w->plan->universe);
    add_u32(out, "pmix.univ.size", w->plan->universe);
    add_u32(out, "pmix.num.nodes", w->plan->nodes);
    add_u32(out, "pmix.job.napps", (uint32_t)w->plan->apps.count);
    if (w->plan->apps.count > 1)
        add_apps(&w->plan->apps, out);
    if (w->nranks)
        add_host(pmi, w, out);
    add_localities(w, self, out);
    if (self)
        add_self(pmi, self, out);
}

void jobinfo_add_first_rank(const struct pmi *pmi, const struct pmi_rank *self, struct buf *out)
{
    const struct pmi_world *w = self->world;
    struct buf blob = {0};

    if (self->rank == 0)
        return;
    /* If rank 0 is on another host, that host's address stands in for its name until rank 0's
     * record arrives. */
    buf_u32(v21_add_item(&blob), 0);
    add_text(&blob, "pmix.hname",
             store_local_rank(w, 0) ? pmi->host_name : address_format(&w->plan->master).text);
    add_blob_take(out, &blob);
}

static struct buf start_item(const struct pmi_world *w, uint32_t rank)
{
    struct buf blob = {0};

    v21_add_proc(v21_add_item(&blob), w->name, rank);
    return blob;
}

static void add_item_take(struct buf *out, struct buf *blob)
{
    v21_add_bytes(v21_add_item(out), buf_span(blob));
    buf_fini(blob);
}

void jobinfo_add_node_map(const struct pmi_world *w, struct buf *out)
{
    struct buf blob = start_item(w, V21_WHOLE_JOB);

    add_text(&blob, "pmix.anlmap", w->plan->mapping);
    add_item_take(out, &blob);
}

static struct buf start_peer(const struct pmi_world *w, uint32_t rank, const struct record *record)
{
    struct buf blob = start_item(w, rank);

    v21_add_string(v21_add_kval(&blob, "pmix.hname", V21_STRING), record->host_name);
    add_u32(&blob, "pmix.nodeid", record->node);
    return blob;
}

void jobinfo_add_host_of(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                         struct buf *out)
{
    struct record record;

    if (modex_get(pmi, w, rank, &record)) {
        struct buf blob = start_peer(w, rank, &record);

        add_item_take(out, &blob);
    }
}

/* Each of the rank's infos is sent as a qualified value, with the context id as its qualifier. */
void jobinfo_add_group_info(const struct pmi_world *w, uint32_t rank, uint32_t context,
                            struct buf *out)
{
    enum { FLAG_QUALIFIER = 8 };
    struct span array;

    if (!modex_get_group_info(w, rank, pmix_context_of(context), &array))
        return;

    struct reader r = reader_of(array);
    struct buf blob = start_item(w, rank);

    reader_require(&r, reader_u16(&r) == V21_ARRAY);
    reader_require(&r, reader_u16(&r) == V21_INFO);
    for (v21_number(&r); reader_more(&r);) {
        struct v21_info info = v21_info(&r);

        buf_u16(v21_add_kval(&blob, "pmix.qual.val", V21_ARRAY), V21_INFO);
        v21_add_size(&blob, 2);
        v21_add_string(&blob, info.key);
        buf_u32(&blob, 0);
        buf_add(&blob, info.value);
        v21_add_string(&blob, SPAN("pmix.grp.ctxid"));
        buf_u32(&blob, FLAG_QUALIFIER);
        buf_u16(&blob, V21_SIZE);
        v21_add_size(&blob, context);
    }
    add_item_take(out, &blob);
}

bool jobinfo_add_peer(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct buf *out)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct record record;

    if (!modex_get(pmi, w, rank, &record))
        return false;

    struct buf blob = start_peer(w, rank, &record);
    if (local) { /* Open MPI 5 needs these two to reach a peer through shared memory */
        buf_u16(v21_add_kval(&blob, "pmix.lrank", V21_UINT16), local->local_rank);
        buf_u16(v21_add_kval(&blob, "pmix.nrank", V21_UINT16), local->host_rank);
    }
    buf_add(&blob, record.data);
    add_item_take(out, &blob);
    return true;
}
