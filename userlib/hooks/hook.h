/* SPDX-License-Identifier: MIT */
/* What the hooks for descriptors and those for the process share. */
#ifndef USERLIB_HOOKS_HOOK_H
#define USERLIB_HOOKS_HOOK_H

void hook_bpf(int command, const void *attr);
int hook_close_range(unsigned int first, unsigned int last, int flags);
long hook_setsockopt(int fd, int level, int name, long value, long len);
void hook_unshare_descriptors(void);

#endif
