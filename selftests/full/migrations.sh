#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A checked stream survives 100,000 migrations.

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

export SPLITSTACK_TEST_MIGRATIONS=100000
exec "$build/selftests/tcp/stream" -t survives_many_migrations_across_the_wrap
