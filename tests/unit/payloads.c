/* Each struct that a message carries comes through the wire as it was sent. */
#include "unit/unit.h"

#include "doctor/findings.h"
#include "doctor/net_probe.h"
#include "placement/config.h"
#include "placement/host_info.h"
#include "ship/protocol.h"
#include "unit/wire.h"

#define STRUCT struct tree_config
LAYOUT(tree_config_layout, RANGE(agent_kind, 0, AGENT_LOCAL), ANY(agent), ANY(agent_search_path),
       ANY(agent_directory), ANY(daemon_wrapper), ANY(own_path), ANY(own_path_is_safe),
       ANY(job_name), ANY(remote_path), ANY(key_path), RANGE(fanout, 1, UINT32_MAX),
       ANY(ports.first), ANY(ports.last), ANY(net_include), ANY(net_exclude), ANY(launch_ms),
       ANY(host_ms), ANY(reattach.port), ANY(reattach.addresses), ANY(reattach.key),
       ANY(shared_env), ANY(count_cores), ANY(count_places), ANY(hwthreads), ANY(list_interfaces),
       ANY(only_first_host_serves), ANY(joined), ANY(resilient), ANY(may_restart), ANY(verbose),
       ANY(pooled));
#undef STRUCT

#define STRUCT struct job_config
LAYOUT(job_config_layout, ANY(env), ANY(overrides), ANY(exports), TEXT(directory), ANY(tmpdir),
       ANY(net), RANGE(binding.spread, 0, LEVEL_COUNT - 1), ANY(binding.stride),
       ANY(binding.per_place), ANY(binding.rank_by_place), RANGE(binding.bind, 0, LEVEL_COUNT - 1),
       ANY(binding.width), ANY(binding.divide), ANY(binding.by_number), ANY(binding.hwthreads),
       ANY(binding.may_overload), ANY(binding.if_they_fit), ANY(binding.report),
       ANY(binding.cpu_set), ANY(binding.cpu_exclude), ANY(binding.lists), ANY(binding.logical),
       ANY(binding.meant_logical), ANY(binding.gpus), ANY(binding.gpu_sharers),
       RANGE(binding.memory, 0, MEMORY_POLICY_COUNT - 1), ANY(binding.memory_nodes),
       ANY(limits.soft), ANY(limits.umask), ANY(idle_ms), ANY(startup_ms),
       RANGE(progress.kind, 0, PROGRESS_FILE), ANY(progress.text), ANY(grace_ms), ANY(max_restarts),
       ANY(slot_cpus), ANY(leaves_threads), ANY(stdin_rank), ANY(shares_stdin),
       RANGE(pty, 0, PTY_NEVER), ANY(terminal), ANY(stderr_is_terminal), ANY(merge_stderr),
       ANY(survive), ANY(as_torchrun), ANY(is_task), ANY(shares_env), ANY(is_check),
       ANY(ends_unasked), ANY(debugger), ANY(rows), ANY(columns), ANY(hold));
#undef STRUCT

#define STRUCT struct app
LAYOUT(app_layout, AS(FIELD_STRV, argv, 1, 3), ANY(env), ANY(exports), ANY(inherit), ANY(directory),
       ANY(path), ANY(hosts), ANY(hostfile), ANY(add_hosts), ANY(add_hostfile),
       RANGE(count, 1, 1000), ANY(is_helper));
#undef STRUCT

#define STRUCT struct apps
LAYOUT(apps_layout, ARRAY(v, 1, 3, app_layout));
#undef STRUCT

#define STRUCT struct block
LAYOUT(block_layout, ANY(first_rank), RANGE(first_host, 0, 1000), ANY(first_node),
       RANGE(hosts, 1, 9), RANGE(each, 1, 9));
#undef STRUCT

#define STRUCT struct pin
LAYOUT(pin_layout, ANY(rank), TEXT(cpus));
#undef STRUCT

#define STRUCT struct world
LAYOUT(world_layout, UNSENT(shares), ANY(id), UNSENT(original), ANY(index), ANY(restart),
       TEXT(name), TEXT(fabric), ANY(size), ANY(nodes), ANY(universe),
       ARRAY(apps.v, 1, 1, app_layout), ARRAY(placement.blocks, 1, 4, block_layout), TEXT(mapping),
       ARRAY(pins, 0, 3, pin_layout), ANY(parent_name), ANY(parent_rank), ANY(preput), ANY(master),
       ANY(master_port), ANY(head), ANY(head_port), UNSENT(helpers), ANY(good), ANY(bad));
#undef STRUCT

#define STRUCT struct interface
LAYOUT(interface_layout, AS(FIELD_BYTES, name, 0), ANY(address));
#undef STRUCT

#define STRUCT struct host_info
LAYOUT(host_info_layout, RANGE(cpus, 1, MAX_RANKS), ANY(places), ANY(gpus), ANY(free_port),
       ARRAY(interfaces.v, 0, 3, interface_layout), ANY(link), ANY(reached), ANY(unreached));
#undef STRUCT

#define STRUCT struct finding
LAYOUT(finding_layout, TEXT(check), TEXT(value), ANY(remedy));
#undef STRUCT

#define STRUCT struct findings
LAYOUT(findings_layout, ARRAY(v, 0, 3, finding_layout), ANY(clock_ms), ANY(probe_port));
#undef STRUCT

#define STRUCT struct probe
LAYOUT(probe_layout, ANY(address), ANY(port), ANY(host), ANY(error));
#undef STRUCT

#define STRUCT struct ship_step
LAYOUT(ship_step_layout, RANGE(kind, 0, SHIP_END), ANY(number), ANY(bytes), ANY(target), ANY(mode),
       ANY(seconds), ANY(nanoseconds));
#undef STRUCT

#define STRUCT struct rank_pid
LAYOUT(rank_pid_layout, ANY(rank), ANY(pid));
#undef STRUCT

/* ENCODE writes SENT to WIRE, DECODE reads R into RECEIVED, and FINI frees IT. No part of the
 * bytes may pass for the whole. */
#define ROUND_TRIP(name, encode, decode, fini)                                                     \
    static void name##_comes_through(void **state)                                                 \
    {                                                                                              \
        for (uint64_t i = 0, random = 1; i < 200; i++) {                                           \
            struct name sent = {0}, received = {0}, *it = &received;                               \
            struct buf wire = {0};                                                                 \
            struct reader r;                                                                       \
                                                                                                   \
            wire_fill(&name##_layout, &sent, &random);                                             \
            encode;                                                                                \
            r = reader_of(buf_span(&wire));                                                        \
            decode;                                                                                \
            assert_true(reader_done(&r));                                                          \
            wire_assert_equal(&name##_layout, &sent, &received);                                   \
            fini;                                                                                  \
            received = (struct name){0};                                                           \
            r = reader_of((struct span){wire.ptr, next_random(&random) % wire.len});               \
            decode;                                                                                \
            assert_false(reader_done(&r));                                                         \
            fini;                                                                                  \
            it = &sent;                                                                            \
            fini;                                                                                  \
            buf_fini(&wire);                                                                       \
        }                                                                                          \
    }
#define OWNED(name, settle)                                                                        \
    ROUND_TRIP(name, (settle, name##_encode(&sent, &wire)), name##_decode(it, &r), name##_fini(it))
#define PLAIN(name, settle, argument)                                                              \
    ROUND_TRIP(name, (settle, name##_encode(argument, &wire)), received = name##_decode(&r),       \
               (void)it)
#define AS_IT_IS (void)0

static void end_names(struct host_info *info)
{
    for (size_t i = 0; i < info->interfaces.count; i++)
        info->interfaces.v[i].name[sizeof info->interfaces.v[i].name - 1] = '\0';
}

static void give_path(struct ship_step *step)
{
    if (step->kind < SHIP_DATA)
        step->bytes = step->target = SPAN("a b/..c/\xff");
}

OWNED(tree_config, AS_IT_IS)
OWNED(job_config, AS_IT_IS)
OWNED(apps, AS_IT_IS)
OWNED(host_info, end_names(&sent))
OWNED(findings, AS_IT_IS)
PLAIN(probe, AS_IT_IS, &sent)
PLAIN(ship_step, give_path(&sent), &sent)
PLAIN(rank_pid, AS_IT_IS, sent)

static struct world *some_world(uint64_t *random)
{
    struct world *w = NEW(struct world);

    wire_fill(&world_layout, w, random);
    w->id |= 1;
    w->size = 0;
    for (struct block *b = w->placement.blocks; b < w->placement.blocks + w->placement.count; b++) {
        b->first_rank = w->size;
        w->size += b->hosts * b->each;
    }
    w->apps.v[0].count = w->size;
    for (size_t i = 0; i < w->npins; i++)
        w->pins[i].rank %= MAX(w->size, 1);
    if (w->preput.count % 2)
        strv_add(&w->preput, "value");
    return w;
}

static void world_comes_through_whole_or_in_slices(void **state)
{
    for (uint64_t i = 0, random = 1; i < 200; i++) {
        struct world *sent = some_world(&random), *whole, *slice;
        uint32_t first = sent->placement.blocks[0].first_host + 1, end = first + 5;
        struct buf wire = {0};

        world_encode(sent, 0, MAX_HOSTS, &wire);
        assert_non_null(whole = world_decode(&(struct reader){.rest = buf_span(&wire)}));
        wire_assert_equal(&world_layout, sent, whole);
        wire.len = next_random(&random) % wire.len;
        assert_null(world_decode(&(struct reader){.rest = buf_span(&wire)}));
        buf_clear(&wire);
        world_encode(sent, first, end, &wire);
        assert_non_null(slice = world_decode(&(struct reader){.rest = buf_span(&wire)}));
        for (uint32_t rank = 0; rank < sent->size; rank++) {
            uint32_t host = placement_host_of(&sent->placement, rank);

            assert_int_equal(placement_host_of(&slice->placement, rank),
                             host >= first && host < end ? host : NO_HOST);
        }
        world_free(sent);
        world_free(whole);
        world_free(slice);
        buf_fini(&wire);
    }
}

SUITE(payloads)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_config_comes_through),
        cmocka_unit_test(job_config_comes_through),
        cmocka_unit_test(apps_comes_through),
        cmocka_unit_test(host_info_comes_through),
        cmocka_unit_test(findings_comes_through),
        cmocka_unit_test(probe_comes_through),
        cmocka_unit_test(ship_step_comes_through),
        cmocka_unit_test(rank_pid_comes_through),
        cmocka_unit_test(world_comes_through_whole_or_in_slices),
    };

    return cmocka_run_group_tests_name("payloads", tests, NULL, NULL);
}
