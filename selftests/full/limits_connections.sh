#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# 100,000 connections, of which 1,000 are busy.
# Counting instructions holds the cost of a call to within 5%.
# vm/run: --icount

# shellcheck source=scripts/netns.sh
. "$(dirname "$0")/../../scripts/netns.sh"

export SPLITSTACK_TEST_ICOUNT=1 SPLITSTACK_TEST_CONNECTIONS=100000
exec "$build/selftests/memory/limits" -t many_connections
