#!/usr/bin/env bash
# Writes an archive for each of PLATFORMS into DIST, and their checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || true)}
if [[ ! $VERSION =~ ^[A-Za-z0-9._+-]+$ ]]; then
  echo "Name the version, as in: make dist VERSION=v1.0.0" >&2
  exit 1
fi
export VERSION
mkdir -p "${DIST:=dist}"
DIST=$(cd "$DIST" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/completions"
GOOS='' GOARCH='' deploy/build.sh "$work/perch"
for shell in bash:perch.bash zsh:_perch fish:perch.fish powershell:perch.ps1; do
  "$work/perch" completion "${shell%:*}" >"$work/completions/${shell#*:}"
done

archives=()
for platform in ${PLATFORMS:-$(echo {linux,darwin,windows}/{amd64,arm64})}; do
  os=${platform%/*} arch=${platform#*/}
  name=perch_${VERSION}_${os}_$arch
  program=perch archive=$name.tar.gz pack=(tar -czf)
  [[ $os != windows ]] || program=perch.exe archive=$name.zip pack=(zip -qr)
  GOOS=$os GOARCH=$arch deploy/build.sh "$work/$name/$program"
  cp -R LICENSE ./*.md docs "$work/completions" "$work/$name"
  rm -f "$DIST/$archive"
  (cd "$work" && "${pack[@]}" "$DIST/$archive" "$name")
  archives+=("$archive")
done
(cd "$DIST" && shasum -a 256 "${archives[@]}" | tee checksums.txt)
