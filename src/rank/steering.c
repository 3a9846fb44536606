#include "rank/steering.h"

#include "job/networks.h"
#include "rank/rdma.h"
#include "rank/site_files.h"

void steering_apply(const struct interfaces *chosen, const char *program, const char *directory,
                    struct strv *env)
{
    struct strv fabrics = {0}, configured = {0};

    if (chosen->count == 0)
        return;
    rdma_list_ports("", &fabrics);
    site_files_read(program, directory, env, &configured);
    networks_environment(chosen, &fabrics, &configured, env);
    strv_fini(&fabrics);
    strv_fini(&configured);
}
