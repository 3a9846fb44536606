/* The socket through which a muster reaches the pool that it runs in. It is an abstract Unix
 * socket, which leaves no file. The pool listens for its command's submissions, and each daemon
 * listens for those of its tasks. */
#pragma once

/* Holds the socket's name. In a task it is NAME/JOB, or NAME/JOB/HOST if the task holds GPUs. */
#define POOL_VARIABLE "MUSTER_POOL"

/* Each returns a non-blocking descriptor, or -1 and sets errno. Another user's pool gives EACCES.
 */
int pool_socket_listen(const char *name);
int pool_socket_connect(const char *name);
