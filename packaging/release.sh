#!/bin/sh
# Completes a folder of archives for publishing at a URL:
#   release.sh FOLDER URL
# It checks each archive, and adds SHA256SUMS and an install.sh that knows the URL.
set -eu
script=$(cat "$(dirname "$0")/install.sh")
cd "$1"
case $2 in *\'*) echo "release.sh: the URL must not have a quote" >&2 && exit 1 ;; esac

sha256sum --check --quiet ./*.sha256
printf "%surl='%s'%s\n" "${script%%url=\"\"*}" "${2%/}" "${script#*url=\"\"}" >install.sh
{ cat ./*.sha256 && sha256sum install.sh; } >SHA256SUMS
