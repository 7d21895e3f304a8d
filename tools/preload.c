// SPDX-License-Identifier: MIT
/* Finding the library, and its entry in LD_PRELOAD. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"
#include "userlib/base/checker.h"
#include "util.h"

#define LIBRARY "libsplitstack.so"
/* From the executable's directory. The Makefile defines it by BINDIR and LIBDIR. */
#ifndef INSTALLED_LIBRARY
#define INSTALLED_LIBRARY "../lib/" LIBRARY ".0"
#endif
#define SEPARATORS " :"

/* The dynamic loader has no quoting: it would split or expand such a name. */
static bool path_is_loadable(const char *path)
{
	static const char *const special[] = { ":", "$ORIGIN", "$LIB", "$PLATFORM", "${" };

	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (strstr(path, special[i]))
			return false;
	return !strchr(path, ' ') || !strchr(path, ';');
}

char *preload_find(void)
{
	const char *here = own_directory();
	char *path = xasprintf("%s/" LIBRARY, here);

	if (access(path, R_OK)) {
		free(path);
		path = xasprintf("%s/" INSTALLED_LIBRARY, here);
	}
	if (access(path, R_OK))
		die("cannot read %s/" LIBRARY " or %s; build or install the library", here, path);
	if (!path_is_loadable(path))
		die("LD_PRELOAD cannot hold '%s'; move splitstack to a path without : ; or $",
		    path);
	return path;
}

/* Any directory and any version count: two copies in a process would hook each other. */
static bool entry_is_library(const char *entry)
{
	const char *slash = strrchr(entry, '/');
	const char *name = slash ? slash + 1 : entry;

	return !strcmp(name, LIBRARY) || !strncmp(name, LIBRARY ".", strlen(LIBRARY "."));
}

static char *preload_copy(void)
{
	const char *list = getenv("LD_PRELOAD");

	return xasprintf("%s", list ? list : "");
}

static bool preload_has_library(void)
{
	char *list = preload_copy(), *rest = list;
	bool found = false;

	while (rest && !found)
		found = entry_is_library(strsep(&rest, SEPARATORS));
	free(list);
	return found;
}

static void list_append(const char *variable, const char *entry)
{
	const char *old = getenv(variable);
	char *list = old && *old ? xasprintf("%s:%s", old, entry) : xasprintf("%s", entry);

	xsetenv(variable, list);
	free(list);
}

/* For a program whose own defaults hide the library's. The user's options follow, and win. */
static void preload_tell_asan(void)
{
	const char *old = getenv("ASAN_OPTIONS") ?: "";
	char *options = xasprintf(CHECKER_ASAN_OPTION "%s%s", *old ? ":" : "", old);

	if (!strstr(old, CHECKER_ASAN_OPTION))
		xsetenv("ASAN_OPTIONS", options);
	free(options);
}

/* The library goes last, because a sanitizer's runtime insists on being first. */
void preload_add(void)
{
	char *path;

	preload_tell_asan();
	if (preload_has_library())
		return;
	path = preload_find();
	if (strchr(path, ' ')) {
		char *name = strrchr(path, '/');

		*name++ = '\0';
		/* A space separates entries in LD_PRELOAD, but not in the search path. */
		list_append("LD_LIBRARY_PATH", path);
		list_append("LD_PRELOAD", name);
	} else {
		list_append("LD_PRELOAD", path);
	}
	free(path);
}

void preload_remove(void)
{
	char *list = preload_copy(), *rest = list;

	unsetenv("LD_PRELOAD");
	while (rest) {
		const char *entry = strsep(&rest, SEPARATORS);

		if (*entry && !entry_is_library(entry))
			list_append("LD_PRELOAD", entry);
	}
	free(list);
}

void preload_check(void)
{
	free(preload_find());
}
