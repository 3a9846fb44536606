/* Exchanges values through Slurm's libpmi2, a PMI-2 client that knows nothing of muster. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int condition, const char *what)
{
    if (!condition)
        PMI2_Abort(1, what);
}

int main(int argc, char **argv)
{
    char key[32], value[PMI2_MAX_VALLEN], expected[32], job[256], mapping[PMI2_MAX_VALLEN];
    int spawned, size, rank, app, length, found;

    if (PMI2_Init(&spawned, &size, &rank, &app) != PMI2_SUCCESS)
        return 2;
    require(argc == 1 || rank == 0, argv[argc - 1]);
    require(PMI2_Job_GetId(job, sizeof job) == PMI2_SUCCESS, "job id");
    snprintf(key, sizeof key, "key%d", rank);
    snprintf(value, sizeof value, "a;b %d", rank);
    require(PMI2_KVS_Put(key, value) == PMI2_SUCCESS, "put");
    if (rank == 0)
        require(PMI2_Nameserv_publish("name", NULL, "port") == PMI2_SUCCESS, "publish");
    require(PMI2_KVS_Fence() == PMI2_SUCCESS, "fence");
    for (int other = 0; other < size; other++) {
        snprintf(key, sizeof key, "key%d", other);
        snprintf(expected, sizeof expected, "a;b %d", other);
        PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length);
        require(strcmp(value, expected) == 0, "get");
    }
    require(PMI2_Nameserv_lookup("name", NULL, value, sizeof value) == PMI2_SUCCESS, "lookup");
    require(strcmp(value, "port") == 0, "port");

    const char *local = getenv("MUSTER_LOCAL_RANK");
    snprintf(value, sizeof value, "%d", rank);
    if (local && strcmp(local, "0") == 0)
        PMI2_Info_PutNodeAttr("first", value);
    PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 1);
    PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found);
    printf("%d/%d first=%s %s\n", rank, size, value, mapping);
    return PMI2_Finalize();
}
