#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Longer conversations over the paths of badnet.c, in eager mode: hundreds of recalls each.

SPLITSTACK_TEST_ROUNDS=200 exec "$(dirname "$0")/../badnet.sh"
