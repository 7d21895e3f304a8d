/* SPDX-License-Identifier: GPL-2.0 */
/* The fixtures of the compat_* tests. A case finds self->s in place, connected to self->peer. */
#ifndef SELFTESTS_COMPAT_FIXTURE_H
#define SELFTESTS_COMPAT_FIXTURE_H

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "compat.h"
#include "kselftest_harness.h"

/* The parent does the teardown, as it keeps its privileges and its namespaces. */
#define COMPAT_FIXTURE(name)								\
	FIXTURE(name) {									\
		int s, peer;								\
		unsigned long long migrations;						\
	};										\
	FIXTURE_VARIANT(name) {								\
		bool migrated;								\
		int family, type;							\
	};										\
	FIXTURE_SETUP(name)								\
	{										\
		self->migrations = compat_migrations();					\
		compat_begin(variant->migrated);					\
		ASSERT_TRUE(compat_connect(&compat_network, variant->family,		\
					   variant->type, &self->s, &self->peer));	\
	}										\
	FIXTURE_TEARDOWN_PARENT(name)							\
	{										\
		EXPECT_EQ(variant->migrated, compat_migrations() > self->migrations);	\
	}

#define COMPAT_VARIANTS(name, label, family, type)				\
	FIXTURE_VARIANT_ADD(name, label##_plain) { false, family, type };	\
	FIXTURE_VARIANT_ADD(name, label##_migrated) { true, family, type }

#define COMPAT_MAIN					\
	int main(int argc, char **argv)			\
	{						\
		compat_start(argv);			\
		return test_harness_run(argc, argv);	\
	}

#endif
