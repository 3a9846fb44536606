#include "fuzz/targets.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "boot/agent/script.h"
#include "boot/greeting.h"
#include "cli/options.h"
#include "doctor/findings.h"
#include "doctor/net_probe.h"
#include "fuzz/fixture.h"
#include "link/certificate.h"
#include "link/tls.h"
#include "placement/allocation.h"
#include "placement/host_info.h"
#include "placement/host_set.h"
#include "placement/hostfile.h"
#include "placement/rank_set.h"
#include "pmi/pmix/codec.h"
#include "rank/topology.h"
#include "ship/protocol.h"
#include "status/sample.h"
#include "tree/lanes.h"
#include "tree/node.h"

static void hush(void *ctx, enum log_level level, const char *text)
{
}

/* In pieces of many sizes, as a socket might deliver it. */
static void serve(struct span start, struct span input, bool pmix)
{
    struct fixture *f = fixture_new();
    struct pmi_client *c = pmix ? pmi_client_for_caller(f->pmi, NULL)
                                : pmi_client_for_rank(f->pmi, FIXTURE_ID, 1, NULL);
    struct error err;

    log_to(hush, NULL);
    pmi_client_feed(c, start, &err);
    for (size_t piece = 1; input.len && pmi_client_feed(c, span_take(&input, piece), &err);
         piece += 7) {
        fixture_settle(f);
        buf_clear(pmi_client_output(c));
    }
    pmi_client_free(c);
    fixture_free(f);
}

void run_pmi1(struct span input)
{
    serve(NO_BYTES, input, false);
}

bool seed_pmi1(unsigned index, struct buf *out)
{
    buf_puts(out,
             "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_appnum\n"
             "cmd=get_my_kvsname\ncmd=get_universe_size\ncmd=put kvsname=job@1 key=k value=a b\n"
             "cmd=barrier_in\ncmd=get kvsname=job@1 key=k\ncmd=publish_name service=s port=p\n"
             "cmd=lookup_name service=s\ncmd=unpublish_name service=s\n"
             "mcmd=spawn\nnprocs=2\nexecname=x\ntotspawns=1\nspawnssofar=1\narg1=y\n"
             "preput_key_0=a\npreput_val_0=b\ninfo_key_0=wdir\ninfo_val_0=/\nendcmd\n"
             "cmd=abort exitcode=-7\ncmd=finalize\n");
    return index == 0;
}

void run_pmi2(struct span input)
{
    serve(SPAN("cmd=init pmi_version=2 pmi_subversion=0\n"), input, false);
}

bool seed_pmi2(unsigned index, struct buf *out)
{
    static const char requests[] =
        "fullinit;thrid=1; job-getid; kvs-put;key=k;value=a;;b; kvs-fence; kvs-get;jobid=;key=k; "
        "info-getjobattr;key=universeSize; info-getnodeattr;key=n;wait=TRUE; "
        "info-putnodeattr;key=n;value=v; name-publish;name=s;port=p; name-lookup;name=s; "
        "name-unpublish;name=s; job-connect;jobid=job@1; "
        "spawn;ncmds=1;ppkey0=a;ppval0=b;subcmd=x;maxprocs=2;argv0=y;;z;infokey0=host;infoval0=n1; "
        "abort;msg=m; finalize;";

    for (struct span rest = SPAN(requests), each; (each = span_word(&rest)).len;)
        buf_printf(out, "%-6zucmd=%.*s", each.len + 4, SPAN_ARG(each));
    return index == 0;
}

void run_pmix(struct span input)
{
    serve(NO_BYTES, input, true);
}

static void add_procs(struct buf *c)
{
    v21_add_list(c, 2);
    v21_add_proc(c, FIXTURE_WORLD, 0);
    v21_add_proc(c, FIXTURE_WORLD, V21_WHOLE_JOB);
}

static void add_infos(struct buf *c)
{
    v21_add_list(c, 4);
    buf_u8(v21_add_info(c, "pmix.collect", V21_BOOL), 1);
    v21_add_string(v21_add_info(c, "pmix.log.stderr", V21_STRING), SPAN("text"));
    v21_add_size(v21_add_info(c, "pmix.persist", V21_SIZE), 1);
    buf_u16(v21_add_info(c, "key", V21_ARRAY), V21_INFO);
    v21_add_size(c, 1);
    v21_add_bytes(v21_add_info(c, "inner", V21_BYTES), SPAN("bytes"));
}

static void add_app(struct buf *c)
{
    v21_add_list(c, 1);
    v21_add_string(c, SPAN("x"));
    v21_add_size(c, 1);
    v21_add_string(c, SPAN("x"));
    buf_u32(c, 1);
    v21_add_string(c, SPAN("A=1"));
    v21_add_string(c, SPAN("/"));
    v21_add_size(c, 2);
    v21_add_size(c, 1);
    v21_add_string(v21_add_info(c, "pmix.host", V21_STRING), SPAN("n1"));
}

/* One letter for each field of a request. */
static void add_pmix_fields(struct buf *c, const char *fields)
{
    for (; *fields; fields++) {
        if (*fields == 'p')
            add_procs(c);
        else if (*fields == 'i')
            add_infos(c);
        else if (*fields == 'a')
            add_app(c);
        else if (*fields == 'e')
            v21_add_list(c, 0);
        else if (*fields == 'u')
            buf_u32(v21_add_item(c), 1);
        else if (*fields == 't')
            buf_u64(v21_add_item(c), 1);
        else if (*fields == 'z')
            v21_add_size(v21_add_item(c), 1);
        else if (*fields == 'b')
            buf_u8(v21_add_item(c), 2);
        else if (*fields == 'B')
            v21_add_bytes(c, SPAN("committed"));
        else
            v21_add_string(v21_add_item(c), *fields == 'w' ? SPAN(FIXTURE_WORLD) : SPAN("key"));
    }
}

bool seed_pmix(unsigned index, struct buf *out)
{
    static const char *const requests[] = {
        "",   "up", "bbB", "pi",  "wui", "",  "ui", "uzsi",       "uzsi",      "ia",
        "pi", "pi", "ubi", "zui", "",    "e", "ti", [24] = "spi", [37] = "sw", "w"};

    pmix_hello(out, FIXTURE_WORLD, 1, index ? "6.1.0" : "4.2.2rc2");
    for (unsigned number = 0; number < LENGTH(requests); number++) {
        struct buf command = pmix_command(number);

        add_pmix_fields(&command, requests[number] ? requests[number] : "");
        pmix_add_take(out, &command);
    }
    return index < 2;
}

static const struct key fuzz_key = {{1, 2, 3}};

static enum codec_result drain(struct codec *c, struct buf *in, struct buf *out)
{
    struct span frame;
    struct error err;

    return c->open(c, in, out, &frame, &err);
}

void shake_hands(struct codec *caller, struct codec *answerer)
{
    struct buf forth = {0}, back = {0};

    for (int round = 0; round < 4; round++) {
        drain(caller, &back, &forth);
        drain(answerer, &forth, &back);
    }
    buf_fini(&forth);
    buf_fini(&back);
}

/* No input may yield a frame: the other end's ephemeral key is new each time. */
static void accost(struct codec *c, struct span input)
{
    struct buf in = {0}, out = {0};
    enum codec_result result = drain(c, &in, &out);

    for (size_t piece = 5; result == CODEC_MORE && input.len; piece *= 3) {
        buf_add(&in, span_take(&input, piece));
        result = drain(c, &in, &out);
    }
    if (result == CODEC_FRAME)
        abort();
    c->free(c);
    buf_fini(&in);
    buf_fini(&out);
}

static struct codec *noise_end(bool caller)
{
    return caller ? noise_call(&(struct noise_hello){.mode = MODE_JOIN}, &fuzz_key)
                  : noise_answer_shared(MODE_JOIN, &fuzz_key);
}

void run_noise(struct span input)
{
    accost(noise_end(input.len && input.ptr[0] != 'm'), input);
}

/* What one end says first. */
static bool seed_handshake(struct codec *(*end)(bool caller), unsigned index, struct buf *out)
{
    struct codec *caller = end(true), *answerer = end(false);
    struct buf forth = {0}, back = {0};

    drain(caller, &back, &forth);
    if (index != 1)
        buf_add(out, buf_span(&forth));
    drain(answerer, &forth, &back);
    if (index == 1)
        buf_add(out, buf_span(&back));
    drain(caller, &back, &forth);
    if (index == 2)
        buf_add(out, buf_span(&forth));
    caller->free(caller);
    answerer->free(answerer);
    buf_fini(&forth);
    buf_fini(&back);
    return index < 3;
}

bool seed_noise(unsigned index, struct buf *out)
{
    return seed_handshake(noise_end, index, out);
}

const struct identity *test_identity(void)
{
    static const struct identity *id;
    struct error err;

    if (!id && !(id = identity_load(TEST_CERT ".pem", TEST_CERT ".key", TEST_CERT ".pem", &err)))
        exit(error_print(&err));
    return id;
}

static struct codec *tls_end(bool caller)
{
    return caller ? tls_call(test_identity(), "n1") : tls_answer(test_identity());
}

void run_tls(struct span input)
{
    accost(tls_end(input.len > 5 && input.ptr[5] == 2), input); /* 2 starts a ServerHello */
}

bool seed_tls(unsigned index, struct buf *out)
{
    return seed_handshake(tls_end, index, out);
}

static void discard_frame(void *handle, struct span head, struct span body)
{
}

static void discard(void *handle)
{
}

static size_t no_backlog(void *ctx, enum lane lane)
{
    return 0;
}

static void add_to_a_service(struct reader r)
{
    struct world *world = world_decode(&r);
    struct pmi *pmi = pmi_new(0, "n1", NULL, NULL);

    if (world && world->size < 4096)
        pmi_add_world(pmi, world);
    pmi_free(pmi);
    world_free(world);
}

static bool decode(void *ctx, const struct message *m)
{
    struct fixture *f = ctx;
    struct tree_config tree = {0};
    struct job_config job = {0};

    if (m->type == MSG_CONFIG)
        tree_config_decode(&tree, &(struct reader){.rest = m->payload});
    if (m->type == MSG_JOB)
        job_config_decode(&job, &(struct reader){.rest = m->payload});
    if (m->type == MSG_WORLD)
        add_to_a_service(reader_of(m->announced.encoded));
    tree_config_fini(&tree);
    job_config_fini(&job);
    f->has_share |= m->type == MSG_SHARE;
    pmi_take(f->pmi, m);
    return true;
}

static void decode_as_the_launcher(struct span frame)
{
    struct host_info facts = {0};
    struct findings findings = {0};
    struct greeting greeting;
    struct error err;

    host_info_decode(&facts, &(struct reader){.rest = frame});
    findings_decode(&findings, &(struct reader){.rest = frame});
    rank_status_decode(&(struct reader){.rest = frame});
    ship_step_decode(&(struct reader){.rest = frame});
    probe_decode(&(struct reader){.rest = frame});
    greeting_decode(&greeting, frame, &err);
    admission_decode(frame, &err);
    host_info_fini(&facts);
    findings_fini(&findings);
}

/* A daemon in the middle of a tree. Each frame has a u16 length, and a byte that says who sent it.
 */
void run_frames(struct span input)
{
    static const struct node_ops ops = {discard_frame, discard, decode, no_backlog};
    struct fixture *f = fixture_new();
    struct node *node = node_new(&ops, f);
    struct neighbour *parent = node_set_parent(node, NULL), *child = NULL;

    for (struct reader r = reader_of(input); reader_more(&r);) {
        struct span frame = reader_take(&r, reader_u16(&r));
        uint8_t who = reader_u8(&r);

        decode_as_the_launcher(frame);
        if (node_feed(node, who & 1 && child ? child : parent, frame) != FEED_OK)
            break;
        if (who & 2 && !child && f->has_share)
            child = node_adopt(node, 1, 1, (char *[]){"n2"}, NULL);
        node_flush(node);
    }
    node_free(node);
    fixture_free(f);
}

struct recording {
    struct buf *out;
    uint8_t who;
};

static void record_frame(void *ctx, struct span head, struct span body)
{
    const struct recording *r = ctx;

    buf_u16(r->out, (unsigned)(head.len + body.len));
    buf_add(r->out, head);
    buf_add(r->out, body);
    buf_u8(r->out, r->who);
}

static void record(struct buf *out, uint8_t who, struct message m)
{
    struct lanes lanes = {0};

    lanes_send(&lanes, &m);
    lanes_flush(&lanes, record_frame, &(struct recording){out, who});
    lanes_fini(&lanes);
}

bool seed_frames(unsigned index, struct buf *out)
{
    static const enum message_type last[] = {MSG_FETCH, MSG_HAND_BACK, MSG_FORGET};
    struct world *world = world_of(2, 2);
    struct rank_set group = {&(struct rank_run){FIXTURE_ID, 0, 4}, 1};
    struct buf config = {0}, names = {0}, job = {0}, plan = {0}, name = {0}, both = {0},
               second = {0};
    struct buf *all[] = {&config, &names, &job, &plan, &name, &both, &second};

    tree_config_encode(&(struct tree_config){.fanout = 2}, &config);
    strv_encode(&(struct strv){(char *[]){"n1", "n2"}, 2}, &names);
    job_config_encode(&(struct job_config){0}, &job);
    world_encode(world, 0, 2, &plan);
    fence_name_encode(&group, SPAN("tag"), &name);
    host_set_add(&both, 0, 2);
    host_set_add(&second, 1, 1);

    record(out, 0, (struct message){MSG_CONFIG, .payload = buf_span(&config)});
    record(out, 2, (struct message){MSG_SHARE, .payload = buf_span(&names)});
    record(out, 0, (struct message){MSG_JOB, .hosts = buf_span(&both), .payload = buf_span(&job)});
    record(out, 0,
           (struct message){MSG_WORLD, FIXTURE_ID, .hosts = buf_span(&both),
                            .announced = {buf_span(&plan)}});
    record(out, 1,
           (struct message){MSG_FENCE, .hosts = buf_span(&second), .fence = {buf_span(&name)}});
    record(out, 1, (struct message){MSG_EXIT, FIXTURE_ID, .exit = {.rank = 2}});
    record(out, index != 2, (struct message){last[index % 3], FIXTURE_ID, 1, buf_span(&second)});
    record(out, 0, (struct message){MSG_RELEASE, .release = {buf_span(&name), 1}});
    world_free(world);
    for (size_t i = 0; i < LENGTH(all); i++)
        buf_fini(all[i]);
    return index < LENGTH(last);
}

static void parse_as_options(struct span input)
{
    struct strv words = {0};
    struct options o;
    struct error err;

    strv_add_words(&words, input);
    if (words.count && !memmem(input.ptr, input.len, "app", 3) &&
        !memmem(input.ptr, input.len, "configf", 7) && !memmem(input.ptr, input.len, "tune", 4) &&
        !memmem(input.ptr, input.len, "am", 2) && !memmem(input.ptr, input.len, "DEFAULTS", 8)) {
        options_parse(&o, words.v, &words, &err);
        options_fini(&o);
    }
    strv_fini(&words);
}

/* Whatever people type. */
void run_text(struct span input)
{
    struct hosts hosts[3] = {0};
    struct contact contact = {0};
    struct buf escaped = {0};
    char *text = span_dup(input);
    struct error err;
    struct cpus cpus;
    struct key key;

    log_to(hush, NULL);
    hostfile_parse(&hosts[0], input, "file", &err);
    hosts_add_list(&hosts[1], input, &err);
    allocation_read_slurm("n[1-4]", text, &hosts[2], &err);
    for (size_t i = 0; i < LENGTH(hosts); i++) {
        for (size_t j = 0; j < hosts[i].count; j++)
            if (hosts[i].v[j].name[0] == '-' || hosts[i].v[j].slots == 0)
                abort();
        hosts_fini(&hosts[i]);
    }
    cpus_parse(input, &cpus);
    key_parse(input, "key", &key, &err);
    contact_parse(&contact, text);
    contact_fini(&contact);
    parse_as_options(input);

    text_printable(&escaped, input);
    text_json(&escaped, input);
    for (size_t i = 0; i < escaped.len; i++)
        if ((unsigned char)escaped.ptr[i] < ' ')
            abort();
    buf_fini(&escaped);
    free(text);
}

bool seed_text(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "\xef\xbb\xbf# hosts\r\na slots = 2 max_slots=4\nb:3 user=c\nd 2 all.q@d "
        "UNDEFINED\nn[01-03]\n",
        "a:2,u@n[1-3,07]x[1-2]:4,[::1]:2,fe80::1",
        "2(x3),1",
        "-n 2 -H a:2 --map-by ppr:2:socket:PE=2 --bind-to user:0,1 -x A=1 --mca plm_rsh_agent 'x : "
        "y' "
        "-env B 2 --timeout=1.5 --ports 1:2 --stdin all p q : -np 1 -envlist A r MUSTER_V=1",
        "-d 8 --cpu-bind verbose,mask:0xf:f0 --mem-bind list:0:1 --map-by "
        "pe-list=0,2-3:ordered:span "
        "--output tag,dir=x:nocopy --rtos timeout=1 -s all -ssh -np 2 a b A=1 p",
        "-binding pin=on;map=allcores:map=scatter -genv I_MPI_PIN_DOMAIN=[f,f0] --dialect intel p "
        "I_MPI_PIN_DOMAIN=omp:platform OMP_NUM_THREADS=2,1",
        "a:2:mlx5_0:1 port=22\n[fd00:1:2::3]:2\n",
    };

    if (index < LENGTH(seeds))
        buf_puts(out, seeds[index]);
    return index < LENGTH(seeds);
}
