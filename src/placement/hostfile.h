/* Host files of every launcher and scheduler, told apart line by line:
 *
 *     name                 name:4 user=alice          name slots=4 max_slots=8
 *     name 4 queue cpus    name:4:mlx5_0              name port=2222
 *
 * and Open MPI's rank files, of lines like "rank 0=name slot=0-3". */
#pragma once

#include "base/strv.h"
#include "placement/hosts.h"

bool hostfile_read(struct hosts *hosts, const char *path, struct error *err);
bool hostfile_parse(struct hosts *hosts, struct span text, const char *name, struct error *err);

/* A parsed rank file. Both lists are indexed by rank. CPUS holds "" for a rank whose line names no
 * CPUs. */
struct rankfile {
    struct strv hosts, cpus;
};

bool rankfile_read(struct rankfile *file, const char *path, struct error *err);
