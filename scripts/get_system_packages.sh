#!/usr/bin/env bash
# Install the compilers, emulators and servers that the tests use, if any is missing.
set -euo pipefail

packages=(
    build-essential cmake xz-utils                                                 # host C; building the Pico's image
    gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib
    gcc-riscv64-unknown-elf
    gcc-avr avr-libc avrdude simavr libsimavr-dev libelf-dev
    arduino-builder arduino-core-avr
    mosquitto nginx openssl postgresql
    chromium-headless-shell fonts-dejavu-core                                      # the full browser is far slower
)
command -v npm >/dev/null || packages+=(nodejs npm)

if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. A test is skipped if it needs one of these and you haven't got it: ${packages[*]}"
    exit
fi

missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
# The tests start their own on loopback. Debian's would go on listening on port 80 of every address.
if [[ " ${missing[*]} " == *" nginx "* && -d /run/systemd/system ]]; then
    "${as_root[@]}" systemctl disable --now --quiet nginx
fi
