// SPDX-License-Identifier: MIT
/* The calls of libsplitstack.h, except the zero-copy ones. */
#include <errno.h>
#include <string.h>

#include "base/names.h"
#include "libsplitstack.h"
#include "session/descriptor.h"
#include "session/device.h"

static int api_result(int err)
{
	if (!err)
		return 0;
	errno = -err;
	return -1;
}

PUBLIC int splitstack_migrate(int fd)
{
	return api_result(descriptor_migrate(fd));
}

PUBLIC int splitstack_return(int fd)
{
	return api_result(descriptor_return(fd));
}

static int api_store_option(int fd, int option, long value)
{
	struct process *process = process_lock();
	struct session *s = descriptor_session(fd);

	if (!process)
		return -EAGAIN;
	if (s) {
		options_set(&s->policy.options, option, value);
		policy_reset_sizes(&s->policy);
		store_relaxed(&s->outboard_error, 0);
	}
	process_unlock(process);
	return s ? 0 : -EAGAIN;
}

static int api_outboard_error(int fd)
{
	const struct session *s = descriptor_session(fd);

	return s ? -load_relaxed(&s->outboard_error) : -EAGAIN;
}

/* The module reads options only at a migration, so return the session and migrate it again. */
static int api_set(int fd, int option, long value)
{
	int err;

	if (!options_set(&(struct options) { 0 }, option, value))
		return -EINVAL;
	err = descriptor_return(fd) ?: api_store_option(fd, option, value);
	if (err)
		return err;
	err = descriptor_migrate(fd);
	if (!err && option == SPLITSTACK_OPTION_OUTBOARD)
		return api_outboard_error(fd);
	return err == -EAGAIN ? 0 : err;
}

PUBLIC int splitstack_set(int fd, int option, long value)
{
	return api_result(api_set(fd, option, value));
}

PUBLIC int splitstack_query(int fd, struct splitstack_info *info, size_t size)
{
	struct splitstack_query query = { .fd = fd };
	struct splitstack_info known;
	int err = info ? device_ioctl(fd, SPLITSTACK_IOC_QUERY, &query) : -EFAULT;

	if (err)
		return api_result(err);
	known = (struct splitstack_info) {
		.migrated = query.migrated,
		.reason = descriptor_reason(&query),
		.migrations = query.migrations,
		.recalls = query.recalls,
		.tx_bytes = query.tx_bytes,
		.rx_bytes = query.rx_bytes,
	};
	memset(info, 0, size);
	memcpy(info, &known, size_min(size, sizeof(known)));
	return 0;
}

PUBLIC const char *splitstack_reason_text(uint32_t reason)
{
	return reason_name(reason)->meaning;
}
