/* Authenticates a daemon's public key through an agent that returns only an exit status.
 *
 * The daemon claims its key in the hello of its call, where anyone could claim one. It also listens
 * on an abstract socket that is named after that hello. The parent then runs the agent a second
 * time, with the claim. That command looks for the socket, asks the kernel whose it is, and answers
 * with its exit status. So no secret is sent or stored, and the hosts need share no file. */
#pragma once

#include "link/noise.h"

/* Neither is 0, which an agent may return without having waited for its command. */
enum { CONFIRM_YES = 77, CONFIRM_NO = 78 };

/* The socket, to be kept open until the parent has answered; or -1. */
int confirm_offer(const struct noise_hello *hello);
/* CONFIRM_YES if a process of our user on this host offers that job, ticket and key. */
int confirm_check(const struct noise_hello *hello);
