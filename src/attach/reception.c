#include "attach/reception.h"

#include <signal.h>
#include <unistd.h>

#include "status/visit.h"

static bool refuse_frame(void *ctx, unsigned kind, struct span body)
{
    return false;
}

/* The answer may be too long for one write, so a channel lasts until the visitor has closed it. */
static void list_hosts_take(const struct reception *r, int fd)
{
    static const struct channel_ops ops = {.frame = refuse_frame, .closed = free};
    struct channel *channel = NEW(struct channel);
    struct buf hosts = {0};

    for (uint32_t host = 0; host < r->ranks->hosts->count; host++) {
        if (rank_table_busy(r->ranks, host)) {
            buf_u32(&hosts, host);
            buf_text(&hosts, r->ranks->hosts->v[host].name);
        }
    }
    channel_open_take(channel, r->tunnels.loop, fd, &ops, channel);
    channel_send(channel, FRAME_HOSTS, buf_span(&hosts));
    channel_flush(channel);
    buf_fini(&hosts);
}

/* If the target is not running at present, the socket is closed with no frame. */
static void pass_to_guest_take(struct reception *r, int fd, struct status_question question)
{
    const struct world_record *w = rank_table_first(r->ranks);
    bool is_for_rank = question.wants != VISIT_EXEC_HOST;
    struct buf purpose = {0};
    struct error why;

    if (w && is_for_rank && question.target >= w->plan->size) {
        fail(&why, "the job has no rank %u; its ranks are 0 to %u", question.target,
             w->plan->size - 1);
        visit_refuse_take(fd, &why);
        return;
    }
    if (!w || (is_for_rank ? w->ranks[question.target].state != RANK_LIVE
                           : !rank_table_busy(r->ranks, question.target))) {
        close(fd);
        return;
    }
    buf_u8(&purpose, question.wants);
    buf_u32(&purpose, w->plan->id);
    buf_u32(&purpose, question.target);
    tunnels_open_take(&r->tunnels,
                      is_for_rank ? placement_host_of(&w->plan->placement, question.target)
                                  : question.target,
                      fd, buf_span(&purpose));
    buf_fini(&purpose);
}

static void visit_take(void *ctx, int fd, struct status_question question)
{
    struct reception *r = ctx;
    struct error why;

    if (question.wants == VISIT_CANCEL)
        kill(getpid(), SIGINT);
    if (question.wants <= VISIT_CANCEL) {
        viewers_add_take(&r->viewers, fd, question.wants == VISIT_VIEW);
    } else if (!r->ranks) {
        fail(&why, "--exec and --attach --stdin cannot reach into a pool");
        visit_refuse_take(fd, &why);
    } else if (question.wants == VISIT_LIST_HOSTS) {
        list_hosts_take(r, fd);
    } else if (question.wants <= VISIT_EXEC_HOST) {
        pass_to_guest_take(r, fd, question);
    } else {
        close(fd);
    }
}

void reception_init(struct reception *r, struct loop *loop, struct output *output)
{
    *r = (struct reception){.viewers = {.loop = loop}};
    output->tap = viewers_tap;
    output->tap_ctx = &r->viewers;
}

void reception_open(struct reception *r, struct status_server *server)
{
    r->server = server;
    server->visit_take = visit_take;
    server->visit_ctx = r;
    status_server_stand_for_job(server);
}

static void send_to_fleet(void *fleet, const struct message *m)
{
    fleet_send(fleet, m);
}

static void take_from_fleet(void *tunnels, const struct message *m)
{
    tunnels_take(tunnels, m);
}

/* The daemon at the other end has checked the caller's user. */
static void answer_tunnel(void *server, int fd, struct span purpose)
{
    status_server_take(server, fd);
}

void reception_reach_hosts(struct reception *r, struct fleet *fleet, const struct rank_table *ranks)
{
    r->ranks = ranks;
    r->tunnels = (struct tunnels){.loop = fleet->loop,
                                  .to = {.send = send_to_fleet, .ctx = fleet},
                                  .at_launcher = true,
                                  .answer = answer_tunnel,
                                  .ctx = r->server};
    fleet->tunnels = (struct sender){.send = take_from_fleet, .ctx = &r->tunnels};
}
