/* The option parser for all of muster's commands. It follows the syntax that options_init was
 * given, and changes nothing but the options. */
#pragma once

#include "base/file.h"
#include "cli/option.h"

/* Parses WORDS, which end with NULL, as options, programs and the programs' arguments. */
bool parse_words(struct options *o, char *const *words, struct error *err);
/* Like parse_words, from a file with one program on each line. A backslash joins a line to the
 * next. */
bool parse_program_file(struct options *o, const char *path, struct error *err);
/* Calls PARSE with O for each line of the file at PATH, and records that file as the origin of the
 * settings. */
bool parse_file(struct options *o, const char *path, line_parser *parse, struct error *err);
/* Applies the variables that stand for options, as MUSTER_TAG_OUTPUT does for --tag-output. Skips
 * the names in EXCEPT, which are separated by spaces. */
bool parse_variables(struct options *o, const char *except, struct error *err);

/* Returns the option that ENTRY, a NAME=VALUE from the environment, stands for, or NULL. */
const struct option *syntax_option_of_variable(const struct syntax *syntax, const char *entry);
void syntax_help(const struct syntax *syntax, struct buf *out);
