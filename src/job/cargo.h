/* Shipped files, as a run of MSG_SHIP messages. Each starts with one of these steps.
 *
 * Every link authenticates its own frames. The tag at the end, a Poly1305 of all the messages
 * before it, shows in addition that each host wrote just what the launcher read. */
#pragma once

enum cargo_step {
    CARGO_BEGIN,     /* u64 bytes in all, the key for the tag */
    CARGO_DIRECTORY, /* path */
    CARGO_FILE,      /* path, u32 mode; the data that follows is its contents */
    CARGO_DATA,      /* bytes */
    CARGO_MODE,      /* path, u32 mode: for a directory, once it has been filled */
    CARGO_END,       /* the tag */
};

/* In arguments and variables, this stands for the directory that holds the files on each host. */
#define CARGO_PLACEHOLDER "{ship}"
