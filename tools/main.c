// SPDX-License-Identifier: MIT
/* The splitstack command: finds the subcommand and runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "util.h"

struct command {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
};

static int bench_execute(int argc, char **argv)
{
	(void)argc;
	argv[0] = xasprintf("%s/splitstack-bench", own_directory());
	execv(argv[0], argv);
	die("cannot run %s: %m", argv[0]);
}

static const struct command commands[] = {
	{ "run", run_main, "run a program with its sockets on the fast path" },
	{ "attach", attach_main, "do the same for a running service, or list what is attached" },
	{ "detach", detach_main, "undo that" },
	{ "ls", ls_main, "list sessions: where each is, and why" },
	{ "stat", stat_main, "print the counters of this network namespace" },
	{ "doctor", doctor_main, "check the host, and a program or process, and say what to fix" },
	{ "compare", compare_main, "measure whether a running service gains" },
	{ "recall", recall_main, "take sessions back to the kernel" },
	{ "disable", disable_main, "recall all sessions on the host, and let none migrate" },
	{ "enable", enable_main, "let them migrate again" },
	{ "bench", bench_execute, "measure the library beside kernel sockets" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: splitstack COMMAND [OPTION]...\n"
	      "       splitstack help [COMMAND]\n"
	      "       splitstack --version\n\n"
	      "Commands:\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
}

static const struct command *command_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	die_usage("unknown %s '%s'; see 'splitstack --help'",
		  name[0] == '-' ? "option" : "command", name);
}

static int help_main(int argc, char **argv)
{
	if (argc > 2)
		die_usage("help takes one command at most");
	if (argc == 2 && strcmp(argv[1], "help") != 0) {
		char *args[3] = { argv[1], "--help", NULL };

		return command_find(argv[1])->main(2, args);
	}
	print_usage(stdout);
	return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
	if (!strcmp(argv[0], "help") || !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h"))
		return help_main(argc, argv);
	if (!strcmp(argv[0], "--version")) {
		puts("splitstack " COMMAND_VERSION);
		return EXIT_SUCCESS;
	}
	return command_find(argv[0])->main(argc, argv);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	return finish(dispatch(argc - 1, argv + 1));
}
