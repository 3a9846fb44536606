/* Shipped files, as a run of MSG_SHIP messages. Each starts with one of these steps.
 *
 * Every link authenticates its own frames. The tag at the end, a Poly1305 of all the messages
 * before it, shows in addition that each host wrote just what the launcher read. */
#pragma once

enum ship_step_kind {
    SHIP_BEGIN,     /* u64 bytes in all, the key for the tag */
    SHIP_DIRECTORY, /* path */
    SHIP_FILE,      /* path, u32 mode; the data that follows is its contents */
    SHIP_DATA,      /* bytes */
    SHIP_MODE,      /* path, u32 mode: for a directory, once it has been filled */
    SHIP_END,       /* the tag */
};

/* In arguments and variables, this stands for the directory that holds the files on each host. */
#define SHIP_PLACEHOLDER "{ship}"
