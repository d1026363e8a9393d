#!/bin/sh
# Install capthook from this checkout into a private environment, and wire it into Claude Code.
# Needs only Python 3.11+. Arguments go to `capthook install`. Run it again to upgrade.
set -eu

case ${1:-} in
-h | --help)
    echo "usage: $0 [--no-service]"
    exit
    ;;
'' | --no-service) ;;
*)
    echo "$0: unknown option $1, so nothing was installed. The only option is --no-service." >&2
    exit 2
    ;;
esac

checkout=$(CDPATH='' cd -- "$(dirname "$0")" && pwd)
case ${XDG_DATA_HOME:-} in
/*) venv=$XDG_DATA_HOME/capthook/venv ;;
*) venv=$HOME/.local/share/capthook/venv ;;
esac
bin=$HOME/.local/bin

echo "Installing capthook into $venv"
if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    python=$("$checkout/scripts/find-python")
    "$python" -m venv --clear "$venv"
fi
(cd "$checkout" && "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
    --constraint requirements.lock .)

mkdir -p "$bin"
for name in capthook capt-hook; do
    if [ -e "$bin/$name" ] && [ "$(readlink "$bin/$name")" != "$venv/bin/$name" ]; then
        echo "$bin/$name belongs to another installation and is left alone. Ours is $venv/bin/$name."
    else
        ln -sf "$venv/bin/$name" "$bin/$name"
    fi
done

"$venv/bin/capthook" install "$@"
case :$PATH: in
*:"$bin":*) ;;
*) printf '\nTo run `capthook` by name, add this to your shell profile:\n  export PATH="$HOME/.local/bin:$PATH"\n' ;;
esac
echo
"$venv/bin/python" -I -m capthook.doctor.trial
