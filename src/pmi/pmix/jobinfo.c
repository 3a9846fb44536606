#include "pmi/pmix/jobinfo.h"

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

/* libpmix 2 reads the plain keys, and libpmix 3.1 only the array. */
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
    struct buf blob = {0};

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
    v21_add_bytes(v21_add_kval(out, "pmix.pblob", V21_BYTES), buf_span(&blob));
    buf_fini(&blob);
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
    if (w->nranks)
        add_host(pmi, w, out);
    if (self)
        add_self(pmi, self, out);
}

bool jobinfo_add_peer(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct buf *out)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct record record;
    struct buf blob = {0};

    if (!modex_get(pmi, w, rank, &record))
        return false;
    v21_add_proc(v21_add_item(&blob), w->name, rank);
    v21_add_string(v21_add_kval(&blob, "pmix.hname", V21_STRING), record.host_name);
    add_u32(&blob, "pmix.nodeid", record.node);
    if (local) { /* Open MPI 5 reaches a peer through shared memory only if it can learn these */
        buf_u16(v21_add_kval(&blob, "pmix.lrank", V21_UINT16), local->local_rank);
        buf_u16(v21_add_kval(&blob, "pmix.nrank", V21_UINT16), local->host_rank);
    }
    buf_add(&blob, record.data);
    v21_add_bytes(v21_add_item(out), buf_span(&blob));
    buf_fini(&blob);
    return true;
}
