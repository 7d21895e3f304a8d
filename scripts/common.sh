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

# apt_mirror LABEL: print where the host gets one of Debian's archives, if it does.
apt_mirror()
{
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n '1s|/$||p'
}

# apt_open ARCHITECTURE SUITE...: have the functions below use these suites, whichever
# release the host has. They keep lists of their own in $stage, as if nothing were installed.
apt_open()
{
	local key=/usr/share/keyrings/debian-archive-keyring.gpg main security mirror suite

	[ -n "$(apt_mirror Debian)" ] || apt_update
	main=$(apt_mirror Debian)
	security=$(apt_mirror Debian-Security)
	[ -n "$main" ] || die "apt's sources name no Debian mirror"
	for suite in "${@:2}"; do
		mirror=$main
		[[ $suite != *-security ]] || mirror=${security:-$main-security}
		echo "deb [signed-by=$key] $mirror $suite main"
	done >"$stage/sources.list"
	mkdir -p "$stage"/{lists,archives}/partial "$stage/empty"
	# apt's own user may not be able to write below a home directory.
	apt_options=(-o Dir::State="$stage" -o Dir::State::status=/dev/null -o Dir::Cache="$stage"
		-o Dir::Etc::SourceList="$stage/sources.list" -o Dir::Etc::SourceParts="$stage/empty"
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts="$stage/empty"
		-o APT::Default-Release= -o APT::Architecture="$1" -o "APT::Architectures=$1,amd64"
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none)
	apt-get -qq "${apt_options[@]}" --error-on=any update >&2 ||
		die "cannot get the package lists of ${*:2}"
}

# apt_depends PACKAGE PATTERN: print the dependencies whose names match.
apt_depends()
{
	LC_ALL=C apt-cache "${apt_options[@]}" depends "$1" | sed -n 's/^ *Depends: //p' |
		grep -E "$2" || die "Debian's $1 is missing, or depends on nothing like $2"
}

# apt_download PACKAGE...: into $stage.
apt_download()
{
	say "downloading $*"
	(cd "$stage" && apt-get -qq "${apt_options[@]}" download "$@" >&2)
}

# apt_unpack ROOT ARGUMENT...: unpack packages, with all that they depend on, and merge /usr.
apt_unpack()
{
	local directory package

	apt-get -qq "${apt_options[@]}" install --download-only --no-install-recommends "${@:2}" >&2
	for directory in bin lib sbin; do
		mkdir -p "$1/usr/$directory"
		ln -s usr/$directory "$1"
	done
	for package in "$stage"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --no-same-owner --keep-directory-symlink -C "$1"
	done
	ln -s mawk "$1/usr/bin/awk"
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
	apt_open amd64 bookworm{,-security}
	apt_download "$source_package"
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
