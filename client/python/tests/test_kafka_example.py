"""A plain Kafka client reads what the real pipeline publishes, from the .avsc files alone."""

from __future__ import annotations

import json
import subprocess
import sys
from datetime import datetime

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from harness.build import ROOT, build

EXAMPLE = ROOT / "examples/consumer/verdicts.py"
TOPIC = "memvigil.verdicts"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    program = build("./testenv/cmd/kafka", tmp_path_factory.mktemp("bin"))
    process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    address = process.stdout.readline().strip()
    assert address, "Kafka did not start"
    yield address
    process.communicate("exit\n", timeout=60)


def first_record(broker):
    kafka = Consumer({"bootstrap.servers": broker, "group.id": "test", "enable.auto.commit": False})
    kafka.assign([TopicPartition(TOPIC, partition, 0) for partition in range(2)])
    record = kafka.poll(60)
    kafka.close()
    return record


def append(broker, partition, value):
    producer = Producer({"bootstrap.servers": broker})
    producer.produce(TOPIC, value, partition=partition)
    assert producer.flush(60) == 0


def comparable(verdicts):
    """Avro has every field, and the API leaves out the empty ones."""
    return {
        v["id"]: {name: value for name, value in v.items() if value != "" and name not in ("type", "cursor")}
        | {"at": datetime.strptime(v["at"], "%Y-%m-%dT%H:%M:%S" + ".%f" * ("." in v["at"]) + "%z")}
        for v in verdicts
    }


def test_it_reads_each_verdict_once(broker, pipeline, eventually, tmp_path):
    assert "import memvigil" not in EXAMPLE.read_text()
    memvigil = pipeline({"partitions": 2, "kafka": {"brokers": [broker]}})
    command = [sys.executable, EXAMPLE, broker, "--schemas", ROOT / "schemas/avro", "--state", tmp_path / "state"]

    def tamper(*keys):
        for key in keys:
            write = {"store": "mem", "key": key, "write_id": "w"}
            memvigil.send(
                {"type": "intent", **write, "writer": "agent", "value": "tea"},
                {"type": "ack", **write},
                {"type": "change", "store": "mem", "key": key, "value": "tea"},
                {"type": "change", "store": "mem", "key": key, "value": "planted"},
            )
        eventually(lambda: set(keys) <= {hold["key"] for hold in memvigil.quarantine()})

    def run():
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    memvigil.send({"type": "lease", "store": "mem", "writer": "agent"})
    tamper("a", "b", "c", "d", 'é "<q>"')
    early = first_record(broker)
    append(broker, early.partition(), early.value())
    first = run()
    assert len(first) == 5
    assert comparable(first) == comparable(memvigil.verdicts(kind="divergence"))

    # A zombie's repeat, after the reader's restart.
    append(broker, early.partition(), early.value())
    tamper("later")
    assert [v["key"] for v in run()] == ["later"]

    memvigil.stop()
    append(broker, 0, b"\xc3\x01" + bytes(9))
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert "in partition 0 is unreadable" in done.stderr
