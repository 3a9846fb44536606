/* The command --exec RANK: runs a command where a rank runs, with this process's stdio. */
#pragma once

#include "attach/visitor.h"

/* Returns the command's exit status. */
int exec_at_rank(struct visitor *v, uint32_t rank, const struct strv *argv);

/* Whether the command gets a terminal: stdin and stdout are one, and we are in its foreground. */
bool exec_has_terminal(void);
void exec_send_command(struct visit *visit, const struct strv *argv, bool on_terminal);
/* Returns false, with the reason in VISIT's refusal, if VISIT ended without the command's status.
 */
bool exec_check(struct visit *visit);
