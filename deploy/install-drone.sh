#!/bin/sh
# Install `ripemap send` into a folder, with no Spark, TensorFlow or Java: install-drone.sh FOLDER
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
home=${1:?give a folder, such as /opt/ripemap}

"${PYTHON:-python3}" -m venv "$home"
install() { "$home/bin/python" -m pip install --quiet -c "$source/requirements.lock" "$@"; }
install -r "$source/deploy/drone-requirements.txt"
install --no-deps "$source"
# Compiled, pymavlink's thirty dialects take 90 MB, and lxml serves only to generate them.
install --no-deps --no-compile pymavlink fastcrc pyserial
# This compiles the one dialect now, as that takes more memory than sending ever does.
PYTHONDONTWRITEBYTECODE='' "$home/bin/python" -c \
    'from ripemap_producers.logs.mavlink import mavutil; mavutil()'
"$home/bin/python" -m pip uninstall --quiet --yes setuptools pip
