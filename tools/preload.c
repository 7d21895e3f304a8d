// SPDX-License-Identifier: MIT
/* Finding the library, and its entry in LD_PRELOAD. */
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"
#include "util.h"

#define LIBRARY "libsplitstack.so"
#define SEPARATORS " :"

static bool directory_has_library(const char *directory)
{
	char *path = xasprintf("%s/%s", directory, LIBRARY);
	bool found = !access(path, R_OK);

	free(path);
	return found;
}

/* The dynamic loader has no quoting: it would split or expand such a name. */
static bool directory_is_loadable(const char *directory)
{
	static const char *const special[] = { ":", "$ORIGIN", "$LIB", "$PLATFORM", "${" };

	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (strstr(directory, special[i]))
			return false;
	return !strchr(directory, ' ') || !strchr(directory, ';');
}

static char *library_directory(void)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *beside, *directory;

	if (!self)
		die("cannot find this executable through /proc/self/exe: %m");
	beside = xasprintf("%s", dirname(self));
	free(self);
	directory = xasprintf(directory_has_library(beside) ? "%s" : "%s/../lib", beside);
	if (!directory_has_library(directory))
		die("no readable %s in %s or %s; build or install it", LIBRARY, beside, directory);
	if (!directory_is_loadable(directory))
		die("LD_PRELOAD cannot hold '%s'; move splitstack to a path without : ; or $",
		    directory);
	free(beside);
	return directory;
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

/* The library goes last, because a sanitizer's runtime insists on being first. */
void preload_add(void)
{
	char *directory, *path;

	if (preload_has_library())
		return;
	directory = library_directory();
	path = xasprintf("%s/%s", directory, LIBRARY);
	if (strchr(directory, ' ')) {
		/* A space separates entries in LD_PRELOAD, but not in the search path. */
		list_append("LD_LIBRARY_PATH", directory);
		list_append("LD_PRELOAD", LIBRARY);
	} else {
		list_append("LD_PRELOAD", path);
	}
	free(path);
	free(directory);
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
	free(library_directory());
}
