#!/bin/sh
# Installs or upgrades bridge, without root.
#   BRIDGE_INSTALL_DIR    where to put it (default: ~/.local/bin)
#   BRIDGE_DOWNLOAD_URL   the folder that holds the archives and SHA256SUMS (default: this script's own release)
# Its tests use a loopback server and a stand-in for uname. It has not run against GitHub, on musl or under Rosetta.

# A shell runs nothing inside the braces until it has read the closing one, so half a download does nothing.
{
  set -eu
  # Filled in when the script is published.
  published_at=''

  fail() {
    printf 'error: %s\n' "$1" >&2
    exit 1
  }

  has() { command -v "$1" >/dev/null 2>&1; }

  platform() {
    system=$(uname -s) machine=$(uname -m)
    case $system in
      Darwin)
        os=macos
        # Under Rosetta, uname claims an Intel processor.
        if [ "$(/usr/sbin/sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then machine=arm64; fi
        ;;
      Linux)
        os=linux
        if ldd --version 2>&1 | grep -qi musl; then
          fail "bridge needs glibc, and this system has musl, as Alpine does. Use a glibc system or container."
        fi
        ;;
      MINGW* | MSYS* | CYGWIN*) fail "On Windows, download and unpack $url/bridge-windows-x64.zip" ;;
      *) fail "There is no bridge for $system, only for macOS, Linux and Windows." ;;
    esac
    case $machine in
      x86_64 | amd64) echo "$os-x64" ;;
      arm64 | aarch64) echo "$os-arm64" ;;
      *) fail "There is no bridge for $machine processors, only for x64 and arm64." ;;
    esac
  }

  download() {
    if has curl; then
      curl --fail --silent --show-error --location --proto-redir =https --output "$work/$1" "$url/$1"
    elif has wget; then
      wget -q -O "$work/$1" "$url/$1"
    else
      fail "Install curl or wget first."
    fi || fail "Cannot download $url/$1. Nothing was installed."
  }

  sum_of() {
    if has sha256sum; then
      sha256sum <"$1"
    elif has shasum; then
      shasum -a 256 <"$1"
    else
      fail "Install sha256sum or shasum first, to check the download."
    fi
  }

  url=${BRIDGE_DOWNLOAD_URL:-$published_at}
  url=${url%/}
  [ -n "$url" ] || fail "This copy of the script belongs to no release. Set BRIDGE_DOWNLOAD_URL to a release's folder.
To install from a clone instead, run this in it:
  npm install -g --install-links --allow-git=root \"git+file://\$PWD\""
  archive=bridge-$(platform).tar.gz

  dir=${BRIDGE_INSTALL_DIR:-$HOME/.local/bin}
  case $dir in /*) ;; *) dir=$PWD/$dir ;; esac
  dir=${dir%/}
  [ ! -d "$dir/bridge" ] || fail "$dir/bridge is a folder. Move it, or set BRIDGE_INSTALL_DIR to another place."
  # Beside the destination, so that the last step is a rename, and because /tmp may not allow programs to run.
  work=$(mkdir -p "$dir" 2>/dev/null && mktemp -d "$dir/.bridge-install.XXXXXX" 2>/dev/null) ||
    fail "Cannot write to $dir. Set BRIDGE_INSTALL_DIR to a folder of your own."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM

  echo "Downloading $url/$archive"
  download SHA256SUMS
  wanted=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/SHA256SUMS")
  [ -n "$wanted" ] || fail "SHA256SUMS has no sum for $archive. Nothing was installed."
  download "$archive"
  got=$(sum_of "$work/$archive")
  [ "${got%% *}" = "$wanted" ] || fail "$archive does not match its sum. Nothing was installed. Try again."

  tar -xzOf "$work/$archive" bridge >"$work/bridge" || fail "Cannot unpack $archive. Nothing was installed."
  chmod 755 "$work/bridge"
  version=$("$work/bridge" --version </dev/null) || fail "bridge does not run on this system. Nothing was installed."

  if [ -e "$dir/bridge" ]; then replaced=yes; else replaced=; fi
  # A running bridge keeps its old file. Writing into that file would fail on Linux, and kill the process on macOS.
  mv -f "$work/bridge" "$dir/bridge"
  printf 'Installed bridge %s as %s\n' "$version" "$dir/bridge"
  [ -z "$replaced" ] || echo "If bridge is running, restart it to use this version."

  case :$PATH: in
    *:"$dir":* | *:"$dir/":*)
      first=$(command -v bridge)
      cmp -s "$first" "$dir/bridge" || printf 'Another program, %s, comes before it on your PATH.\n' "$first"
      ;;
    *)
      printf '%s is not on your PATH. Add this line to ~/.zshrc or ~/.bashrc, and open a new terminal:\n' "$dir"
      printf '  export PATH="%s:%s"\n' "$dir" "\$PATH"
      ;;
  esac
}
