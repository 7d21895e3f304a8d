# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the build scripts share: the download cache and the way to fill it.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/splitstack
source_package=linux-source-6.12

# depmod and modprobe are not on an ordinary Debian user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 1
}

# as_root COMMAND...
as_root()
{
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "this needs root, and sudo is not installed: $*"
	fi
}

apt_update()
{
	say "updating the package lists"
	as_root apt-get -qq update >&2
}

# apt_depends PACKAGE PATTERN: print the dependencies whose names match.
apt_depends()
{
	LC_ALL=C apt-cache depends "$1" 2>/dev/null | sed -n 's/^ *Depends: //p' | grep -E "$2"
}

# apt_download DIRECTORY PACKAGE...
apt_download()
{
	local directory=$1

	shift
	say "downloading $*"
	# apt's own user may not be able to write below a home directory.
	(cd "$directory" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" >&2)
}

# private_apt ARGUMENT...: apt-get with the host's settings, but with lists of its
# own in $stage, and as if nothing were installed.
private_apt()
{
	mkdir -p "$stage"/{lists,archives}/partial
	apt-get -qq -o Dir::State="$stage" -o Dir::State::status=/dev/null -o Dir::Cache="$stage" \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@" >&2
}

# cache_lock NAME: wait until no other process is filling the entry NAME.
# The lock lasts until this script exits.
cache_lock()
{
	mkdir -p "$cache"
	exec 9>"$cache/.$1.lock"
	if ! flock -n 9; then
		say "waiting for another run to fetch $1"
		flock 9
	fi
}

# cache_stage NAME: set $stage to an empty directory from which a finished
# entry can be renamed into the cache. The caller holds the lock of NAME.
cache_stage()
{
	stage=$cache/.$1.partial
	rm -rf "$stage"
	mkdir "$stage"
	trap 'rm -rf "$stage"' EXIT
}

# unpack_source TAR ARGUMENT...: download the kernel's source and unpack it, or
# a part of it, as $stage/$source_package.
unpack_source()
{
	if ! apt_download "$stage" "$source_package"; then
		apt_update
		apt_download "$stage" "$source_package" || die "cannot download $source_package"
	fi
	say "unpacking $source_package"
	dpkg-deb --fsys-tarfile "$stage"/*.deb | tar -xO "./usr/src/$source_package.tar.xz" |
		xz -dc -T0 | tar -x --no-same-owner -C "$stage" "$@"
}

# read_field FILE OFFSET SIZE: print an unsigned integer.
read_field()
{
	echo $(($(od -An -tu"$3" -j $(($2)) -N "$3" "$1")))
}

# An emulated CPU takes seconds to decompress a kernel, so do it once, here.
# The fields are those of Documentation/arch/x86/boot.rst; the payload ends
# with four bytes of length that are not part of the compressed stream.
decompress_kernel()
{
	local image=$1 config=$2 start length tool=xz

	start=$((($(read_field "$image" 0x1f1 1) + 1) * 512 + $(read_field "$image" 0x248 4)))
	length=$(($(read_field "$image" 0x24c 4) - 4))
	if grep -qx CONFIG_KERNEL_ZSTD=y "$config"; then
		tool=zstd
	fi
	dd if="$image" bs=1M iflag=skip_bytes,count_bytes skip="$start" count="$length" \
		status=none | "$tool" -dc
}
