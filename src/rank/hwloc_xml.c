#include "rank/hwloc_xml.h"

#include <string.h>

#include "base/elf.h"
#include "base/env.h"
#include "base/path.h"
#include "base/spawn.h"

/* Finds the lstopo that was installed with the hwloc library that P loads. Another version's lstopo
 * may write XML that the library cannot read, and Open MPI would then fail. */
static char *find_lstopo(const struct program *p)
{
    struct strv libraries = {0}, missing = {0};
    struct elf elf;
    char *prefix = NULL, *path = NULL;

    if (elf_read(p->path, &elf))
        elf_list_libraries(&elf, p->path, p->env.env.v, &libraries, &missing);
    for (size_t i = 0; !prefix && i + 1 < libraries.count; i += 2)
        if (strcmp(libraries.v[i], "libhwloc.so.15") == 0)
            prefix = path_prefix(libraries.v[i + 1]);
    if (prefix)
        path = path_find("bin/lstopo-no-graphics", NULL, prefix);
    free(prefix);
    elf_fini(&elf);
    strv_fini(&libraries);
    strv_fini(&missing);
    return path;
}

/* Whether lstopo's output is one complete XML document, with no warning before or after it. */
static bool is_whole(struct span xml)
{
    static const char end[] = "</topology>\n";

    return span_skip(&xml, "<?xml") && span_take(&xml, xml.len - MIN(xml.len, strlen(end))).len &&
           span_is(xml, end);
}

char *hwloc_xml(const struct program *p)
{
    bool is_named = env_get(&p->env.env, "OMPI_MCA_hwloc_base_topo_file");
    char *lstopo = is_named ? NULL : find_lstopo(p), *xml = NULL;
    struct buf out = {0};

    if (lstopo && process_capture((char *[]){lstopo, "--of", "xml", NULL}, p->env.env.v, &out) &&
        is_whole(buf_span(&out)))
        xml = span_dup(buf_span(&out));
    buf_fini(&out);
    free(lstopo);
    return xml;
}
