// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "attachment.h"
#include "program.h"
#include "text.h"
#include "uapi/splitstack.h"
#include "util.h"

/* The kernel's limits on "#!". */
#define SCRIPT_DEPTH	5
#define SCRIPT_LINE	256

#define ATTACH_REMEDY	"use 'splitstack attach', or start it with 'splitstack run'"

static const char go_problem[] = "is a Go program, which makes its calls without libc";

struct binary {
	GElf_Ehdr header;
	bool is_dynamic;
	bool is_go;
	bool has_musl;
};

static bool is_executable(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK);
}

static char *program_search(const char *name)
{
	char *list, *rest, *path = NULL;

	if (strchr(name, '/'))
		return is_executable(name) ? xasprintf("%s", name) : NULL;
	list = xasprintf("%s", getenv("PATH") ?: "/bin:/usr/bin");
	for (rest = list; rest && !path;) {
		const char *directory = strsep(&rest, ":");

		path = xasprintf("%s/%s", *directory ? directory : ".", name);
		if (!is_executable(path)) {
			free(path);
			path = NULL;
		}
	}
	free(list);
	return path;
}

/* The interpreter that a script names, which may be in @line, or NULL if it is no script. */
static const char *script_interpreter(const char *path, char *line)
{
	char *word, *rest;

	if (!read_text(path, line, SCRIPT_LINE) || strncmp(line, "#!", 2) != 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (!word || strcmp(basename(word), "env") != 0)
		return word;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (*word == '-' || strchr(word, '=')));
	return word;
}

char *program_find(const char *name)
{
	char *path = program_search(name), line[SCRIPT_LINE];

	for (int depth = 0; path && depth < SCRIPT_DEPTH; depth++) {
		name = script_interpreter(path, line);
		if (!name)
			break;
		free(path);
		path = program_search(name);
	}
	return path;
}

static void binary_read_loader(Elf *elf, struct binary *binary)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		Elf_Data *name;

		if (segment.p_type != PT_INTERP)
			continue;
		name = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
					    ELF_T_BYTE);
		binary->is_dynamic = true;
		binary->has_musl = name &&
				   memmem(name->d_buf, name->d_size, "musl", strlen("musl"));
	}
}

static bool binary_has_section(Elf *elf, const char *wanted)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while (gelf_getshdr(section = elf_nextscn(elf, section), &header))
		if (!strcmp(elf_strptr(elf, names, header.sh_name) ?: "", wanted))
			return true;
	return false;
}

static bool binary_read(const char *path, struct binary *binary)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_elf;
	Elf *elf;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	is_elf = gelf_getehdr(elf, &binary->header);
	if (is_elf) {
		binary_read_loader(elf, binary);
		binary->is_go = binary_has_section(elf, ".go.buildinfo");
	}
	elf_end(elf);
	close(fd);
	return is_elf;
}

/* The dynamic loader ignores LD_PRELOAD in a program that gains privilege. */
static const char *program_privilege(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return NULL;
	if ((st.st_mode & S_ISUID) && st.st_uid != getuid())
		return "is setuid, so LD_PRELOAD is ignored";
	if ((st.st_mode & S_ISGID) && st.st_gid != getgid())
		return "is setgid, so LD_PRELOAD is ignored";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so LD_PRELOAD is ignored";
	return NULL;
}

static struct finding program_needs_module(const char *problem)
{
	return (struct finding) { problem, ATTACH_REMEDY, true };
}

struct finding program_examine(const char *path)
{
	struct binary binary = { .is_go = false }, self = binary;
	const char *privilege = program_privilege(path);

	if (privilege)
		return (struct finding) { privilege,
			"start it with that privilege already, or attach it as root", false };
	if (!binary_read(path, &binary) || !binary_read("/proc/self/exe", &self))
		return (struct finding) { "cannot be read as an ELF executable",
			"name the program that opens the sockets", false };
	if (binary.is_go)
		return program_needs_module(go_problem);
	if (!binary.is_dynamic)
		return program_needs_module("is statically linked, so it loads no library");
	if (binary.header.e_machine != self.header.e_machine || binary.has_musl != self.has_musl ||
	    binary.header.e_ident[EI_CLASS] != self.header.e_ident[EI_CLASS])
		return program_needs_module("is for another architecture or C library");
	return (struct finding) { .problem = NULL };
}

/* Whether it maps a file with @name in its path: 1 or 0, or -errno. */
static int process_maps(uint32_t pid, const char *name)
{
	char *path = xasprintf("/proc/%u/maps", pid), *line = NULL;
	FILE *maps = fopen(path, "re");
	int found = maps ? 0 : -errno;
	size_t size;

	while (maps && !found && getline(&line, &size, maps) > 0)
		found = !!strstr(line, name);
	if (maps)
		fclose(maps);
	free(line);
	free(path);
	return found;
}

/* The library keeps the device mapped; earlier releases keep it open. */
static bool process_has_device(uint32_t pid)
{
	char *pattern = xasprintf("/proc/%u/fd/*", pid);
	bool found = process_maps(pid, SPLITSTACK_DEVICE) > 0;
	struct stat device, st;
	glob_t files = {};

	if (!found && !stat(SPLITSTACK_DEVICE, &device))
		glob(pattern, GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !found; i++)
		found = !stat(files.gl_pathv[i], &st) && S_ISCHR(st.st_mode) &&
			st.st_rdev == device.st_rdev;
	globfree(&files);
	free(pattern);
	return found;
}

bool process_exists(uint32_t pid)
{
	return !kill((pid_t)pid, 0) || errno != ESRCH;
}

struct finding process_examine(uint32_t pid)
{
	char *executable = xasprintf("/proc/%u/exe", pid);
	struct finding finding = program_examine(executable);
	int loaded = process_maps(pid, "/libsplitstack.so");

	free(executable);
	if (loaded == -ENOENT)
		return (struct finding) { "does not exist", "check its ID", false };
	if (loaded < 0)
		return (struct finding) { "is not yours to examine", "ask as root", false };
	if (loaded && process_has_device(pid) && finding.problem != go_problem)
		return (struct finding) { .problem = NULL };
	if (finding.problem)
		return finding;
	if (!loaded)
		return program_needs_module("has not loaded the library");
	return (struct finding) { "has the library, but not the device open",
		"attach it, or restart it with access to the device and no seccomp filter", true };
}

bool process_is_attached(int device, uint32_t pid)
{
	struct attachment a = { .is.serial = 0 };

	return device >= 0 && attachment_next(device, &a, pid);
}

char *process_name(uint32_t pid)
{
	char *path = xasprintf("/proc/%u/comm", pid), name[SCRIPT_LINE];
	bool found = read_text(path, name, sizeof(name));

	free(path);
	return found ? xasprintf("%s", name) : NULL;
}
