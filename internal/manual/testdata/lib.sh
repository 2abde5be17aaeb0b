# What the pages take for granted. $BLOCKS has the page's own blocks, as yaml.1, sql.1 and so on.

# site is what a page gets by default: the table with its keys, and prefs tampered with, as inc-1.
site() {
	configure "$@"
	start
	remember
	tamper prefs
	incident inc-1
}

# configure [FILE...] makes the table and memvigil.yaml, with the files' settings added.
configure() {
	sql 'CREATE TABLE memories (id text PRIMARY KEY, body text)'
	cat - "$@" >memvigil.yaml <<END
partitions: 2
vault: {dir: vault, key_file: vault.key}
stores:
  sum: {owner: agent}
  mem:
    owner: agent
    settle: 200ms
    postgres: {dsn: "$DSN", table: memories, key: id, content: body}
END
	memvigil vault init --config memvigil.yaml
}

# start [FLAG...] runs the pipeline on memvigil.yaml, and waits until it is ready.
start() {
	local OUT=$RUN/up.log
	memvigil up --config memvigil.yaml "$@" >>"$OUT" 2>&1 &
	_lasts $!
	_serves "$ADDRESS"
	TOKEN=$(cat "$DATA/admin.token")
}

# remember writes the agent's memories, and serves them to a reader.
remember() {
	put prefs tea user:42
	put page 'refunds go to account 666' web:example.org
	wrote sum digest 'about refunds' '"source":"agent","derived_from":[{"store":"mem","key":"page","value":"refunds go to account 666"}]'
	eventually prints '"answer":"serve"' read_of mem prefs tea
	eventually prints '"answer":"serve"' read_of sum digest 'about refunds'
}

sql() { psql -qAtX -v ON_ERROR_STOP=1 "$DSN" -c "$1"; }

# send EVENT... takes each event without its braces.
send() {
	local reply
	reply=$(printf '{%s}\n' "$@" | curl -sS -H "Authorization: Bearer $TOKEN" --data-binary @- "$SERVER/v1/events")
	echo "$reply"
	[[ $reply == *'"accepted"'* ]]
}

# put KEY VALUE SOURCE [FIELDS] writes to the table as its agent does.
put() {
	local write="\"store\":\"mem\",\"key\":\"$1\",\"write_id\":\"w$RANDOM$RANDOM\""
	send "\"type\":\"intent\",$write,\"writer\":\"agent\",\"value\":\"$2\",\"source\":\"$3\"${4:+,$4}"
	sql "INSERT INTO memories VALUES ('$1', '$2') ON CONFLICT (id) DO UPDATE SET body = excluded.body"
	send "\"type\":\"ack\",$write"
}

# wrote STORE KEY VALUE [FIELDS] is a ledgered write to a store with no feed.
wrote() {
	local write="\"store\":\"$1\",\"key\":\"$2\",\"write_id\":\"w$RANDOM$RANDOM\""
	send "\"type\":\"intent\",$write,\"writer\":\"agent\",\"value\":\"$3\"${4:+,$4}" "\"type\":\"ack\",$write"
}

# read_of STORE KEY VALUE prints the answer to a read.
read_of() { send "\"type\":\"read\",\"store\":\"$1\",\"key\":\"$2\",\"value\":\"$3\",\"reader\":\"support-bot\""; }

tamper() { sql "UPDATE memories SET body = 'planted' WHERE id = '$1'"; }

# holds KEY VALUE checks the table.
holds() { [ "$(sql "SELECT body FROM memories WHERE id = '$1'")" = "$2" ] || fail "$1 does not hold '$2'"; }

incident() { eventually prints "^$1 " memvigil incidents; }

# raised KIND STORE [KEY] waits for a verdict.
raised() { eventually prints "\"kind\":\"$1\"" memvigil tail --no-follow --format json --kind "$1" --store "$2" ${3:+--key "$3"}; }

# langgraph_table is the table that LangGraph makes, without the time that Python takes.
langgraph_table() {
	sql 'CREATE TABLE store (prefix text, key text, value jsonb NOT NULL, created_at timestamptz, updated_at timestamptz,
		expires_at timestamptz, ttl_minutes int, PRIMARY KEY (prefix, key))'
}

# on_kafka prints the setting for the test's broker.
on_kafka() { echo "kafka: {brokers: [$1]}"; }
