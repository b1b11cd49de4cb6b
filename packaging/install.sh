#!/bin/sh
# Installs or upgrades Reprise on Linux or macOS:
#   install.sh [--cuda] [--prefix FOLDER] [URL]
# URL is the folder that holds a release's archives. A release's own copy of this script knows it.
set -eu

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

# All the work is in a function, so that a script whose download was cut short runs none of it.
main() {
  url=""
  prefix="$HOME/.local"
  variant=""
  while [ $# -gt 0 ]; do
    case $1 in
      --cuda) variant=-cuda ;;
      --prefix) prefix=${2:?needs a folder} && shift ;;
      -*) fail "unknown option $1; there are --cuda and --prefix FOLDER" ;;
      *) url=${1%/} ;;
    esac
    shift
  done
  [ -n "$url" ] || fail "name the URL of the folder that holds the archives"
  case $(uname -s) in
    Linux) system=linux ;;
    Darwin) system=macos ;;
    *) fail "this is for Linux and macOS; on Windows, unpack the zip archive" ;;
  esac
  name=reprise-$system-$(uname -m)$variant
  archive=$name.tar.gz

  mkdir -p "$prefix/bin" "$prefix/opt"
  prefix=$(cd "$prefix" && pwd)
  work=$(mktemp -d "$prefix/opt/.reprise-XXXXXX")
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  for file in "$archive.sha256" "$archive"; do
    curl -fsSL -o "$work/$file" "$url/$file" || fail "cannot download $url/$file"
  done
  digest=$(sha256sum <"$work/$archive" 2>/dev/null || shasum -a 256 <"$work/$archive")
  [ "${digest%% *}" = "$(cut -d ' ' -f 1 "$work/$archive.sha256")" ] ||
    fail "$archive does not match its checksum, so nothing was installed"
  tar -xzf "$work/$archive" --no-same-owner -C "$work"
  "$work/$name/bin/reprise" --version || fail "it does not run here, so nothing was installed"

  [ ! -e "$prefix/opt/reprise" ] || mv "$prefix/opt/reprise" "$work/earlier"
  mv "$work/$name" "$prefix/opt/reprise"
  ln -sf ../opt/reprise/bin/reprise "$prefix/bin/reprise"
  echo "Installed $prefix/bin/reprise"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "Add $prefix/bin to your PATH." ;;
  esac
}

main "$@"
