// SPDX-License-Identifier: MIT
/* "splitstack doctor --pid": a process's own settings, sessions and network namespace. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "advice.h"
#include "cause.h"
#include "device.h"
#include "doctor.h"
#include "program.h"
#include "settings.h"
#include "text.h"

/* These last only for a packet or two. */
#define PASSING_DETOURS	(1U << SPLITSTACK_DETOUR_NONE | 1U << SPLITSTACK_DETOUR_UNTRIED | \
			 1U << SPLITSTACK_DETOUR_NEIGHBOUR | 1U << SPLITSTACK_DETOUR_PACKET)

/* The bytes that have gone through the kernel for one reason and cause. */
struct miss {
	uint32_t reason;
	uint32_t cause;
	uint64_t bytes;
};

/* A library that was reached only by descendants, as under a shell, is enough. */
static bool check_reach(int device, uint32_t pid, const struct sessions *sessions)
{
	struct finding finding = process_examine(pid);

	if (!finding.problem)
		report("process", GOOD, NULL, "process %u has the library and the device", pid);
	else if (process_is_attached(device, pid))
		report("process", GOOD, NULL, "process %u is attached to the module", pid);
	else if (sessions->count)
		report("process", GOOD, NULL, "process %u or its descendants have sessions", pid);
	else
		report("process", BAD, finding.remedy, "process %u %s", pid, finding.problem);
	return !finding.problem || sessions->count || process_is_attached(device, pid);
}

static void check_setting(const struct setting *s, const char *value)
{
	if (!s->type->parse(value, s->value))
		report("settings", s->type == &setting_sockets ? BAD : SLOW,
		       "correct it, and restart the process", "its %s must be %s, not '%s'",
		       s->variable, s->type->valid, value);
}

/* Reads them as it was started with them, into @settings. */
static void check_settings(uint32_t pid)
{
	char *path = xasprintf("/proc/%u/environ", pid), *entry = NULL;
	FILE *file = fopen(path, "re");
	size_t size;

	while (file && getdelim(&entry, &size, '\0', file) > 0) {
		char *value = entry;
		const char *name = strsep(&value, "=");

		for (int id = 0; value && *value && id < SETTING_COUNT; id++)
			if (!strcmp(name, setting_table[id].variable))
				check_setting(&setting_table[id], value);
	}
	if (file)
		fclose(file);
	free(entry);
	free(path);
}

static int miss_compare(const void *left, const void *right)
{
	const struct miss *a = left, *b = right;

	if (a->reason != b->reason)
		return a->reason < b->reason ? -1 : 1;
	return (a->cause > b->cause) - (a->cause < b->cause);
}

static struct miss miss_of(const struct splitstack_session *s)
{
	uint64_t bytes = s->tx_total + s->rx_total - s->tx_bytes - s->rx_bytes;

	if (s->declined)
		return (struct miss) { SPLITSTACK_REASON_CALL, s->declined, bytes };
	return (struct miss) { s->reason, s->cause, bytes };
}

/* A session's last reason stands for all that it has missed. */
static void check_misses(const struct sessions *sessions, uint64_t total)
{
	struct miss *misses = xcalloc(sessions->count, sizeof(*misses));

	for (size_t i = 0; i < sessions->count; i++)
		misses[i] = miss_of(&sessions->at[i]);
	qsort(misses, sessions->count, sizeof(*misses), miss_compare);
	for (struct miss *m = misses, *end = m + sessions->count; m < end; m++) {
		struct diagnosis d = diagnose(m->reason, m->cause);

		if (m + 1 < end && !miss_compare(m, m + 1))
			m[1].bytes += m->bytes;
		else if (m->bytes && m->bytes >= total / 100 * ADVICE_PERCENT)
			report("missed", SLOW, m->reason ? d.remedy : NULL,
			       "%s of its bytes went through the kernel: %s",
			       format_share(m->bytes, total).text,
			       m->reason ? d.text : "they came before their sessions had migrated");
	}
	free(misses);
}

static void check_sessions(const struct sessions *sessions)
{
	uint64_t carried = 0, total = 0;
	size_t migrated = 0;

	for (const struct splitstack_session *s = sessions->at; s < sessions->at + sessions->count;
	     s++) {
		carried += s->tx_bytes + s->rx_bytes;
		total += s->tx_total + s->rx_total;
		migrated += s->migrated;
	}
	if (!sessions->count)
		report("sessions", SLOW, settings.only.count || settings.except.count ?
		       "see that SPLITSTACK_ONLY and SPLITSTACK_EXCEPT leave its busy ones in" :
		       "ask under load; if it is busy, keep connections open for more requests",
		       "nothing is being carried: none of its open sockets has become a session");
	else if (!carried && !migrated)
		report("sessions", BAD, NULL, "nothing has been carried on its %zu sessions",
		       sessions->count);
	else
		report("sessions", 2 * carried >= total ? GOOD : SLOW, NULL,
		       "%zu of its %zu sessions are migrated, and %s of their bytes were carried",
		       migrated, sessions->count, format_share(carried, total).text);
	if (sessions->count)
		check_misses(sessions, total);
}

static bool namespace_is_ours(uint32_t pid)
{
	char *path = xasprintf("/proc/%u/ns/net", pid);
	struct stat ours, theirs;
	bool same = !stat("/proc/self/ns/net", &ours) && !stat(path, &theirs) &&
		    ours.st_ino == theirs.st_ino;

	free(path);
	return same;
}

/* A user can enter the network of their own container only along with its user namespace. */
static bool namespace_enter(uint32_t pid)
{
	int process = pidfd_open((pid_t)pid, 0);
	bool entered = namespace_is_ours(pid) || !setns(process, CLONE_NEWNET) ||
		       !setns(process, CLONE_NEWNET | CLONE_NEWUSER);

	if (!entered)
		report("namespace", SLOW, "ask as root",
		       "its network namespace was not checked, as this user cannot enter it");
	if (process >= 0)
		close(process);
	return entered;
}

/* The namespace's cgroup programs may all be for other services, so only its sessions tell. */
static uint32_t process_detours(int device, const struct sessions *sessions)
{
	struct splitstack_host host = device_host(device, 0);
	uint32_t detours = (host.tx_detours | host.rx_detours) & ~(1U << SPLITSTACK_DETOUR_CGROUP);

	for (const struct splitstack_session *s = sessions->at; s < sessions->at + sessions->count;
	     s++)
		if (s->migrated && !s->peer)
			detours |= 1U << s->tx_detour % 32 | 1U << s->rx_detour % 32;
	return detours & ~PASSING_DETOURS;
}

void check_process(int device, uint32_t pid)
{
	struct filter filter = { .choice = { .pid = pid, .flags = SPLITSTACK_CHOOSE_EVERYWHERE } };
	struct sessions sessions = { .at = NULL };

	if (!process_exists(pid)) {
		report("process", BAD, "check its ID", "process %u does not exist", pid);
		return;
	}
	if (device >= 0) {
		filter_prepare(device, &filter);
		sessions = sessions_list(device, &filter);
	}
	if (check_reach(device, pid, &sessions) && device >= 0) {
		check_settings(pid);
		check_sessions(&sessions);
	}
	if (namespace_enter(pid)) {
		check_tcp();
		if (device >= 0)
			check_detours(process_detours(device, &sessions));
		check_pairings(&sessions);
	}
	free(sessions.at);
}
