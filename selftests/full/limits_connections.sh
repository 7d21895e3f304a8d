#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 100,000 connections, of which 1,000 are busy.
#
# To hold the cost of a call to within 5%, count instructions:
#   SPLITSTACK_TEST_ICOUNT=1 selftests/vm/run --icount -- selftests/full/limits_connections.sh
# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

SPLITSTACK_TEST_CONNECTIONS=100000 exec "$build/selftests/limits" -t many_connections
