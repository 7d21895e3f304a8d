/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_UTIL_H
#define TOOLS_UTIL_H

#include <getopt.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define EXIT_USAGE 2

#ifndef __printf
#define __printf(string, first) __attribute__((__format__(__printf__, string, first)))
#endif
#ifndef __noreturn
#define __noreturn __attribute__((__noreturn__))
#endif

/* One line on stderr, after "splitstack: ". Control characters are shown as escapes. */
__printf(1, 2) void say(const char *format, ...);

/* The same, then exit with EXIT_FAILURE or EXIT_USAGE. */
__printf(1, 2) __noreturn void die(const char *format, ...);
__printf(1, 2) __noreturn void die_usage(const char *format, ...);

/* Makes both exit with @status, for a command whose other statuses have a meaning. */
void die_set_status(int status);

/* Gives @status, for main() to return, unless standard output could not be written. */
int finish(int status);

/* Where this executable is. */
const char *own_directory(void);

/* Explains the '?' or ':' of a getopt_long() whose option string starts with "+:". */
__noreturn void die_option(const char *command, int result, char **argv);

/*
 * The next of @options, or -1 at the first argument. A wrong one is a usage
 * error, and 'h' prints @usage and exits.
 */
int next_option(const char *command, int argc, char **argv, const struct option *options,
		const char *usage);

/* A usage error if anything follows the options. */
void refuse_arguments(const char *command, int argc, char **argv);

/* A decimal number in [min, max], or a usage error that names @setting. */
unsigned int parse_number(const char *setting, const char *text, unsigned int min,
			  unsigned int max);

/* The seconds of an --interval, up to an hour, or a usage error. */
double parse_interval(const char *text, double min);

/* These end the program when memory runs out. */
void *xcalloc(size_t count, size_t size);
__printf(1, 2) char *xasprintf(const char *format, ...);
void xsetenv(const char *name, const char *value);

#endif
