/* What other programs print, the files that a site writes, and the smaller payloads of messages. */
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/file.h"
#include "base/log.h"
#include "blame/words.h"
#include "boot/agent/slurm.h"
#include "cli/options.h"
#include "fuzz/targets.h"
#include "job/spawn.h"
#include "placement/config.h"
#include "placement/hostfile.h"
#include "rank/crash.h"
#include "rank/site_files.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

static bool seed_from(const char *const *seeds, unsigned index, struct buf *out)
{
    if (seeds[index])
        buf_puts(out, seeds[index]);
    return seeds[index];
}

/* The path of a file that holds INPUT, until the next call. */
static const char *as_file(struct span input)
{
    static char *path;
    static int fd;

    if (!path)
        path = xformat("/proc/self/fd/%d", fd = memfd_create("input", MFD_CLOEXEC));
    require(ftruncate(fd, 0) == 0 && pwrite(fd, input.ptr, input.len, 0) == (ssize_t)input.len);
    return path;
}

static size_t count_lines(struct span text)
{
    size_t count = 0;

    for (; text.len; count++)
        span_cut(&text, '\n');
    return count;
}

/* Whatever scontrol says, srun gets plain options. */
void run_slurm(struct span input)
{
    struct strv env = strv_view((char *[]){"SLURM_JOB_ID=7", NULL});
    struct strv hosts = strv_view((char *[]){"n1", NULL}), argv = {0};
    struct slurm_steps steps;

    slurm_steps_init(&steps, &env);
    slurm_steps_read(&steps, &env, input);
    for (size_t i = 0; i < steps.count; i++)
        require(!steps.v[i]->gres || !strpbrk(steps.v[i]->gres, " \n()=[]#\""));
    slurm_step_arguments(slurm_step_of(&steps, "n1"), &hosts, &argv);
    strv_fini(&argv);
    slurm_steps_fini(&steps);
}

bool seed_slurm(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "JobId=7 HetJobId=7 HetJobOffset=0 JobName=a\n   JOB_GRES=gpu:5\n"
        "     Nodes=n[1,3] CPU_IDs=0-3 Mem=4 GRES=gpu:a100:2(IDX:0,3),nic(CNT:2)\n"
        "     Nodes=n2 CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:1)\n\n"
        "JobId=8 HetJobId=7 HetJobOffset=1 JobName=a\n     Nodes=n5 CPU_IDs=0 Mem=1 GRES=\n",
        NULL};

    return seed_from(seeds, index, out);
}

void run_site_files(struct span input)
{
    struct strv names = {0};

    site_files_parse(input, "OMPI_MCA_", &names);
    require(names.count <= input.len);
    strv_fini(&names);
}

bool seed_site_files(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {"\xef\xbb\xbf btl = self\r\n# b = 2\n\n[section]\n;c=3\n"
                                        "\td=x=y # e\n--mca f 5 -x G=6 -mca h 7\ni=8",
                                        NULL};

    return seed_from(seeds, index, out);
}

/* A rank's stderr, or its error file. */
void run_last_words(struct span input)
{
    struct buf exception = {0}, tail = {0}, lines = {0};

    error_file_parse(input, &exception);
    require(exception.len <= input.len);
    tail_add(&tail, input, LAST_WORDS_MAX);
    tail_add(&tail, buf_span(&exception), LAST_WORDS_MAX);
    require(tail.len == MIN(input.len + exception.len, LAST_WORDS_MAX));
    words_condense(input, &lines);
    buf_clear(&lines);
    last_lines(buf_span(&tail), 3, &lines);
    require(count_lines(buf_span(&lines)) <= 3 && !span_has(buf_span(&lines), '\0') &&
            !span_has(buf_span(&lines), '\r'));
    require(!span_has(words_gist(input), '\n'));
    buf_fini(&exception);
    buf_fini(&tail);
    buf_fini(&lines);
}

bool seed_last_words(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "{\"message\": {\"message\": \"E: x\", \"extraInfo\": {\"py_callstack\": "
        "\"Traceback (last):\\n  \\\"f\\\"\\nE: \\u00e9\\u20ac\\ud83d\\ude00\\n\"}}}",
        "10%\r90%\r\n\n\033[1;31mValueError:\033[0m bad batch \r\nlast", NULL};

    return seed_from(seeds, index, out);
}

static void hush(void *ctx, enum log_level level, const char *text)
{
}

void run_defaults(struct span input)
{
    char *variable = xformat("MUSTER_SITE_DEFAULTS=%s", as_file(input));
    struct strv env = strv_view((char *[]){variable, NULL});
    struct options o;
    struct error err = {0};

    log_to(hush, NULL);
    require(options_parse(&o, (char *[]){"./solver", NULL}, &env, &err) || err.cause[0]);
    options_fini(&o);
    free(variable);
}

bool seed_defaults(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "\xef\xbb\xbf# site\r\nnet = ib0\r\nports=7000-7099\n\n--Bind_To 'core:2'\ntag-output\n"
        "x = A=1 # all\nagent \"ssh -p 22\"\n",
        "nodes 2:4\nrestarts 3\nfinal-status 3,4\nwarn-signal USR1@1:30\nidle-timeout 10m\n"
        "survive = no\nmem-bind interleave:0-1\npty never\n",
        NULL};

    return seed_from(seeds, index, out);
}

void run_rankfile(struct span input)
{
    struct rankfile file = {0};
    struct error err;

    log_to(hush, NULL);
    if (rankfile_read(&file, as_file(input), &err))
        require(file.hosts.count == file.cpus.count);
    strv_fini(&file.hosts);
    strv_fini(&file.cpus);
}

bool seed_rankfile(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "\xef\xbb\xbf# pins\r\nrank 1=+n1 slot=1:0-3\nrank 0 = n1 slot=0-3,6\n\nrank 2=n2\n", NULL};

    return seed_from(seeds, index, out);
}

void run_elf(struct span input)
{
    struct elf elf;

    elf_read(as_file(input), &elf);
    elf_fini(&elf);
}

/* A loader, one library, and the segment that holds their names. */
bool seed_elf(unsigned index, struct buf *out)
{
    struct program {
        Elf64_Ehdr header;
        Elf64_Phdr segments[3];
        Elf64_Dyn dynamic[3];
        char names[32];
    } p = {
        {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_DYN,
         .e_phoff = sizeof p.header,
         .e_phentsize = sizeof *p.segments,
         .e_phnum = LENGTH(p.segments)},
        {{PT_LOAD, .p_filesz = sizeof p, sizeof p},
         {PT_INTERP, .p_offset = offsetof(struct program, names), .p_filesz = sizeof "/ld.so"},
         {PT_DYNAMIC, .p_offset = offsetof(struct program, dynamic), .p_filesz = sizeof p.dynamic}},
        {{DT_STRTAB, {offsetof(struct program, names)}}, {DT_NEEDED, {sizeof "/ld.so"}}},
        "/ld.so\0libmpi.so.12",
    };
    struct elf elf;

    buf_add(out, BYTES_OF(p));
    require(elf_read(as_file(BYTES_OF(p)), &elf) && elf.loader && elf.needed.count == 1);
    elf_fini(&elf);
    return index == 0;
}

/* Here and in the next, what decodes must encode to as many bytes. */
void run_death(struct span input)
{
    struct death_details d;
    struct buf again = {0};

    if (death_decode(&d, input)) {
        death_encode(&d, &again);
        require(again.len == input.len && d.words.len <= LAST_WORDS_MAX);
    } else {
        require(!d.pid && !d.words.len && !d.core.len);
    }
    buf_fini(&again);
}

bool seed_death(unsigned index, struct buf *out)
{
    death_encode(
        &(struct death_details){7, OOM_NO, CORE_FILE, SPAN("core.7"), SPAN("Error: x\n"), true, 20},
        out);
    return index == 0;
}

void run_attach(struct span input)
{
    struct reader r = reader_of(input);
    struct attach_contact contact = {0};
    struct buf again = {0};

    attach_contact_decode(&contact, &r);
    if (reader_done(&r)) {
        attach_contact_encode(&contact, &again);
        require(again.len == input.len);
    }
    attach_contact_fini(&contact);
    buf_fini(&again);
}

bool seed_attach(unsigned index, struct buf *out)
{
    struct address both[2];

    require(address_parse(SPAN("10.0.0.1"), both) && address_parse(SPAN("fd00::1"), both + 1));
    attach_contact_encode(&(struct attach_contact){7000, {both, LENGTH(both)}, {1}}, out);
    return index == 0;
}

/* What decodes can be sent on, as the launcher does. */
void run_spawn(struct span input)
{
    struct spawn_request request, copy = {0};
    struct buf again = {0};

    if (spawn_request_decode(&request, input)) {
        apps_encode(&request.apps, &again);
        strv_encode(&request.preput, &again);
        require(spawn_request_decode(&copy, buf_span(&again)) &&
                copy.apps.count == request.apps.count);
    }
    spawn_request_fini(&request);
    spawn_request_fini(&copy);
    buf_fini(&again);
}

bool seed_spawn(unsigned index, struct buf *out)
{
    struct strv pair = strv_view((char *[]){"key", "value", NULL});
    struct app app = {.count = 2, .argv = strv_view((char *[]){"./worker", "-v", NULL})};

    apps_encode(&(struct apps){&app, 1}, out);
    strv_encode(&pair, out);
    return index == 0;
}
