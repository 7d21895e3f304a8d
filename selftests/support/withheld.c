// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "withheld.h"

int pages_withhold(void *pages, size_t count)
{
	struct uffdio_register range = {
		.range = { (uintptr_t)pages, count * getpagesize() },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct uffdio_api api = { .api = UFFD_API };
	int faults = syscall(SYS_userfaultfd, O_CLOEXEC);

	if (faults < 0 || ioctl(faults, UFFDIO_API, &api) || ioctl(faults, UFFDIO_REGISTER, &range))
		err(1, "userfaultfd");
	return faults;
}

void page_supply(int faults, const void *page, int first)
{
	int *value = calloc(1, getpagesize());
	struct uffdio_copy copy = { (uintptr_t)page, (uintptr_t)value, .len = getpagesize() };

	if (!value)
		err(1, "calloc");
	*value = first;
	if (ioctl(faults, UFFDIO_COPY, &copy))
		err(1, "UFFDIO_COPY");
	free(value);
}
