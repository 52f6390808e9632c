#!/usr/bin/env bash
# Builds the binaries, and writes their archives and SHA256SUMS to dist/release. Runs on macOS's bash 3.2.
#
# Deno downloads each target's runtime, denort, from its own site. Where that is out of reach, DENORT_BIN=PATH_OF_DENO
# shows that the bundle compiles for this machine's own target. The tests go no further: they have built no real binary,
# and have not run this with macOS's bash or tar.
set -euo pipefail
cd "$(dirname "$0")"

DENO_VERSION=2.9.6
TARGETS=(macos-arm64 macos-x64 linux-x64 linux-arm64 windows-x64)
# Deno's names for the same, in the same order.
TRIPLES=(aarch64-apple-darwin x86_64-apple-darwin x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
  x86_64-pc-windows-msvc)

fail() {
  echo "error: $2" >&2
  exit "$1"
}

index_of() {
  for i in "${!TARGETS[@]}"; do
    if [[ $1 == "${TARGETS[i]}" || $1 == "${TRIPLES[i]}" ]]; then echo "$i" && return; fi
  done
  return 1
}

if [[ ${1-} == -h || ${1-} == --help ]]; then
  echo "Usage: compile.sh [TARGET...]   Targets: ${TARGETS[*]} (default: all)"
  exit
fi
(($#)) || set -- "${TARGETS[@]}"
chosen=()
for target; do
  i=$(index_of "$target") || fail 2 "Unknown target '$target'. Choose from: ${TARGETS[*]}"
  chosen[i]=${TARGETS[i]}
done
[[ ${chosen[*]} != *windows* ]] || command -v zip >/dev/null || fail 1 "The Windows archive needs zip. Install it."

# Deno puts its own version of the runtime into the binary, so only the one that the tests run on will do.
if [[ $(deno --version 2>/dev/null) == "deno $DENO_VERSION "* ]]; then
  deno=(deno)
elif command -v npx >/dev/null; then
  deno=(npx -y "deno@$DENO_VERSION")
else
  fail 1 "Install Deno $DENO_VERSION, or Node with npx, which fetches it."
fi

# No permission is narrowed to a list: paths, addresses and programs are chosen at run time, and libraries ask for
# system facts too.
flags=() permissions=()
while read -r flag; do
  if [[ $flag == --allow-* ]]; then permissions+=("$flag"); else flags+=("$flag"); fi
done < <(grep -o '"[^"]*"' packaging/deno_flags.json | tr -d '"')

# What comes of a stand-in for Deno's runtime is not the program, so it shares no folder and no name with a release.
if [[ -n ${DENORT_BIN-} ]]; then
  out=dist/stand-in name=not-a-release level=-1
else
  out=dist/release name=bridge level=-9
fi

rm -rf "$out"
"${deno[@]}" task build
# Moved into place at the end, so that a run that fails leaves nothing to publish.
work=$(mktemp -d "$PWD/dist/compile.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir "$work/archives"
cp LICENSE "$work"

for i in "${!chosen[@]}"; do
  target=${TARGETS[i]} binary=$name allow=("${permissions[@]}")
  # On Windows the commands reach the bridge through a named pipe, which Deno opens only with every permission.
  if [[ $target == windows-* ]]; then binary=$name.exe allow=(--allow-all); fi
  # --no-config and --no-npm, among the flags, keep package.json and node_modules out of the binary.
  "${deno[@]}" compile "${flags[@]}" "${allow[@]}" --no-check \
    --target "${TRIPLES[i]}" --output "$work/$binary" dist/bridge.js
  if [[ $target == macos-* && -n ${MACOS_SIGN_IDENTITY-} && -z ${DENORT_BIN-} ]]; then
    packaging/sign_macos.sh "$work/$binary"
  fi
  (
    cd "$work"
    if [[ $target == windows-* ]]; then
      zip -q -X "$level" "archives/$name-$target.zip" "$binary" LICENSE
    else
      # macOS's tar would add its file attributes, which other systems unpack as files or warn about.
      COPYFILE_DISABLE=1 tar --no-xattrs -cf - "$binary" LICENSE | gzip "$level" >"archives/$name-$target.tar.gz"
    fi
    rm "$binary"
  )
done

packaging/write_sums.sh "$work/archives"
mv "$work/archives" "$out"
echo "In $out:"
cat "$out/SHA256SUMS"
if [[ -n ${DENORT_BIN-} ]]; then
  echo "warning: DENORT_BIN is set. This shows that the bundle compiles, but the result is not bridge." >&2
fi
