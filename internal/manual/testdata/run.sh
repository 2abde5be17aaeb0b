# What runs a page. It keeps to bash 3.2, which macOS has.
set -eEo pipefail
trap 'fail "the set-up failed at: $BASH_COMMAND"' ERR

OUT=$RUN/set-up.out
_lasting=

fail() {
	echo "$*" >&2
	exit 1
}

# eventually COMMAND... waits until the command succeeds.
eventually() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@" >"$RUN/attempt" 2>&1; do
		((SECONDS < deadline)) || fail "timed out waiting for: $*"$'\n'"$(tail -n 30 "$RUN/attempt")"
		sleep 0.2
	done
}

# prints PATTERN COMMAND... says whether a line of the command's output matches.
prints() {
	local text
	text=$("${@:2}" 2>&1 || true)
	echo "$text"
	grep -Eq -- "$1" <<<"$text"
}

# shows PATTERN and lacks PATTERN hold the page's last command to its output.
shows() { grep -Eq -- "$1" "$OUT" || fail "the output lacks: $1"; }
lacks() { ! grep -Eq -- "$1" "$OUT" || fail "the output has: $1"; }

# stop [ADDRESS] ends the server there, if there is one.
stop() {
	local file=$RUN/server-${1:-$ADDRESS}
	[ ! -f "$file" ] || _end "$(cat "$file")"
	rm -f "$file"
}

_at() {
	OUT=$RUN/$1.out
	echo "$1" >"$RUN/line"
	: >>"$OUT"
	trap 'case $- in *e*) fail "a hook failed at: $BASH_COMMAND" ;; esac' ERR
}

_exited() {
	set -e
	[ "$1" = "$2" ] || fail "the exit status is $1, and should be $2"
}

_lasts() {
	_lasting="$1 $_lasting"
	echo "$OUT" >"$RUN/process-$1"
}

_serves() {
	echo $! >"$RUN/server-$1"
	eventually _ready $! "$1"
	kill -0 $! 2>/dev/null || fail "the server has ended:"$'\n'"$(tail -n 30 "$OUT")"
}

# A detector with no partition, and so not ready, is still up.
_ready() {
	local reply
	kill -0 "$1" || return 0
	reply=$(curl -sS -w '\n%{http_code}' "http://$2/readyz")
	echo "$reply"
	[[ $reply == *$'\n'200 || ($reply == *'no partition'* && $reply != *ingest:*) ]]
}

# _end PID stops a command as its user would, and holds it to a clean exit.
_end() {
	local file=$RUN/process-$1
	[ -f "$file" ] || return 0
	kill "$1" 2>/dev/null || true
	wait "$1" || fail "a command that lasts exited with $?:"$'\n'"$(tail -n 30 "$(cat "$file")")"
	rm "$file"
}

_finish() {
	local pid
	for pid in $_lasting; do _end "$pid"; done
}
