// SPDX-License-Identifier: MIT
/* Messages, and the checked calls that end in one. */
#include <ctype.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

#define MESSAGE_MAX (PATH_MAX + 512)
#define INTERVAL_MAX 3600.0

static int failure_status = EXIT_FAILURE;
static int usage_status = EXIT_USAGE;

static __printf(1, 0) void vsay(const char *format, va_list args)
{
	char text[MESSAGE_MAX], line[MESSAGE_MAX * 4];
	size_t length = 0;

	vsnprintf(text, sizeof(text), format, args);
	for (const char *next = text; *next; next++) {
		unsigned char c = *next;

		if (iscntrl(c))
			length += snprintf(line + length, sizeof(line) - length, "\\x%02x", c);
		else
			line[length++] = *next;
	}
	/* One write, since several processes may share stderr. */
	fprintf(stderr, "splitstack: %.*s\n", (int)length, line);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(format, args);
	va_end(args);
	exit(failure_status);
}

void die_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(format, args);
	va_end(args);
	exit(usage_status);
}

void die_set_status(int status)
{
	failure_status = status;
	usage_status = status;
}

int finish(int status)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write to standard output: %m");
	return status;
}

const char *own_directory(void)
{
	static char path[PATH_MAX];

	if (!realpath("/proc/self/exe", path))
		die("cannot find this executable through /proc/self/exe: %m");
	return dirname(path);
}

void die_option(const char *command, int result, char **argv)
{
	const char *word = argv[optind - 1];

	if (result == ':')
		die_usage("%s needs a value; see 'splitstack %s --help'", word, command);
	/* Inside a cluster of short options, optind has not yet passed the word at fault. */
	if (optopt > 0 && optopt <= UCHAR_MAX && optopt != 'h')
		die_usage("unknown option '-%c'; see 'splitstack %s --help'", optopt, command);
	if (optopt > 0)
		die_usage("'%s': this option takes no value", word);
	die_usage("unknown option '%s'; see 'splitstack %s --help'", word, command);
}

int next_option(const char *command, int argc, char **argv, const struct option *options,
		const char *usage)
{
	int option = getopt_long(argc, argv, "+:h", options, NULL);

	if (option == '?' || option == ':')
		die_option(command, option, argv);
	if (option != 'h')
		return option;
	fputs(usage, stdout);
	exit(finish(EXIT_SUCCESS));
}

void refuse_arguments(const char *command, int argc, char **argv)
{
	if (optind < argc)
		die_usage("%s takes only options, not '%s'; see 'splitstack %s --help'", command,
			  argv[optind], command);
}

unsigned int parse_number(const char *setting, const char *text, unsigned int min,
			  unsigned int max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	/* strtoull() alone would accept a sign and leading blanks. */
	if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
		die_usage("%s must be a whole number from %u to %u, not '%s'",
			  setting, min, max, text);
	return value;
}

double parse_interval(const char *text, double min)
{
	char *end;
	double seconds = strtod(text, &end);

	if ((*end && strcmp(end, "s") != 0) || !(seconds >= min && seconds <= INTERVAL_MAX))
		die_usage("--interval must be a number of seconds from %g to %g, not '%s'", min,
			  INTERVAL_MAX, text);
	return seconds;
}

void *xcalloc(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		die("out of memory");
	return memory;
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		die("out of memory");
	return text;
}

void xsetenv(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		die("cannot set %s: %m", name);
}
