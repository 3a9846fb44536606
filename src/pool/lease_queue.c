#include "pool/lease_queue.h"

#include "pool/lease_hosts.h"

static void tell_task(const struct lease *task)
{
    if (task && task->ops)
        task->ops->launches_changed(task->ctx);
}

/* The daemons, which pick the CPUs and GPUs, must know whose are free for launches. */
static void set_lent(struct lease *l, bool has_lent)
{
    const struct demand *d = l->waiter.claim.demand;

    l->has_lent = has_lent;
    if (d->gpus || d->unit)
        lease_send_to_members(
            l, (struct message){.type = has_lent ? MSG_LEND : MSG_RECLAIM, .world = l->id}, NULL);
}

static void set_reclaiming(struct lease *l, bool is_reclaiming)
{
    if (l->is_reclaiming != is_reclaiming)
        (is_reclaiming ? list_append : list_remove)(&l->all->reclaiming, &l->in_reclaiming);
    l->is_reclaiming = is_reclaiming;
    l->all->may_start = true;
}

void lease_leave_task(struct lease *l)
{
    struct lease *task = l->task;

    if (!task)
        return;
    l->task = NULL;
    list_remove(&task->launches, &l->in_task);
    set_reclaiming(task, task->has_lent && !task->launches.count);
    tell_task(task);
}

void lease_forget_loan(struct lease *task)
{
    task->has_lent = false;
    set_reclaiming(task, false);
}

static void grant(struct leases *all, struct lease *l, struct portions portions)
{
    leases_activate(all, l);
    l->state = LEASE_GRANTED;
    portions_fini(&l->portions);
    l->portions = portions;
    l->deserves_rerun = l->launch_lost_host = l->launch_was_cut_off = false;
    l->launch_failed_on = NO_HOST;
    lease_add_own_hosts(l);
    l->ops->granted(l->ctx, grant_of(l->id >> WORLD_BITS, (uint16_t)(FIRST_MASTER_PORT + l->port),
                                     all->config, &all->slots, &portions));
    tell_task(l->task);
}

static void return_loans(struct leases *all)
{
    LIST_FOR_EACH (l, &all->reclaiming, struct lease, in_reclaiming) {
        if (slots_reclaim(&all->slots, &l->portions)) {
            set_lent(l, false);
            set_reclaiming(l, false);
            tell_task(l);
        }
    }
}

/* Work that has begun comes first. If new tasks could pass a launch, every one of them would soon
 * be running its set-up and then waiting. */
void leases_start_due(struct leases *all)
{
    if (all->may_start)
        return_loans(all);
    while (all->may_start && all->by_id.count < all->most_jobs) {
        struct list *queue = all->launch_queue.count ? &all->launch_queue : &all->queue;
        struct portions portions = {0};
        struct waiter *w = queue_next(queue, &all->slots, &portions);

        all->may_start = w;
        if (w)
            grant(all, LIST_ITEM(w, struct lease, waiter), portions);
    }
}

static struct list *queue_of(const struct lease *l)
{
    return l->waiter.claim.is_launch ? &l->all->launch_queue : &l->all->queue;
}

bool lease_enqueue(struct lease *l, const struct demand *d, bool goes_first, struct error *err)
{
    if (l->all->closed.status) {
        l->all->turned_away++;
        *err = l->all->closed;
        return false;
    }
    if (!slots_admit(&l->all->slots, d, &l->waiter.claim, err))
        return false;
    l->state = LEASE_QUEUED;
    l->all->may_start = true;
    (goes_first ? list_prepend : list_append)(queue_of(l), &l->waiter.link);
    tell_task(l->task);
    return true;
}

void lease_dequeue(struct lease *l)
{
    list_remove(queue_of(l), &l->waiter.link);
    l->all->may_start = true;
    l->state = LEASE_IDLE;
}

/* A task that kept its slots while its launch waited for more could hold up the pool for ever. */
void lease_enter_task(struct lease *l, struct lease *task)
{
    l->task = task;
    list_append(&task->launches, &l->in_task);
    slots_lend(&l->all->slots, &task->portions, l->waiter.claim.demand->gpus);
    set_lent(task, true);
    set_reclaiming(task, false);
    tell_task(task);
}

bool lease_is_waiting(const struct lease *l)
{
    LIST_FOR_EACH (launch, &l->launches, struct lease, in_task)
        if (launch->state == LEASE_QUEUED)
            return true;
    return l->state == LEASE_QUEUED || l->is_reclaiming;
}

static void review(struct leases *all, const struct list *queue)
{
    struct error why = all->closed;

    LIST_FOR_EACH (w, queue, struct waiter, link) {
        struct lease *l = LIST_ITEM(w, struct lease, waiter);

        if (all->closed.status || !slots_admit(&all->slots, w->claim.demand, &w->claim, &why)) {
            all->turned_away += all->closed.status != 0;
            lease_dequeue(l);
            l->ops->refused(l->ctx, &why);
            tell_task(l->task);
        }
    }
}

void leases_review_queue(struct leases *all)
{
    review(all, &all->launch_queue);
    review(all, &all->queue);
    all->may_start = true;
}
