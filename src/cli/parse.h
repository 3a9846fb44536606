/* The one option parser. It follows the syntax that options_init was given, and changes nothing
 * but the options. */
#pragma once

#include "base/file.h"
#include "cli/option.h"

/* Options, programs and their arguments. */
bool parse_words(struct options *o, char *const *words, struct error *err);
/* The same from a file, in which each line is one program. A backslash joins a line to the next. */
bool parse_program_file(struct options *o, const char *path, struct error *err);
/* Calls PARSE with O for each line of a file, which the settings then name as their origin. */
bool parse_file(struct options *o, const char *path, line_parser *parse, struct error *err);
/* The variables that stand for options, as MUSTER_TAG_OUTPUT does for --tag-output. Those in
 * EXCEPT, between spaces, are passed over. */
bool parse_variables(struct options *o, const char *except, struct error *err);

/* The option that NAME=VALUE stands for, or NULL. */
const struct option *syntax_option_of_variable(const struct syntax *syntax, const char *entry);
void syntax_help(const struct syntax *syntax, struct buf *out);
