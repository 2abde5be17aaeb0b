"""Print each of memvigil's verdicts once, as JSON, with a plain Kafka client and the published schemas.

    pip install confluent-kafka fastavro
    python examples/consumer/verdicts.py localhost:9092 --schemas schemas/avro --state verdicts.state
"""

from __future__ import annotations

import argparse
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from fastavro import parse_schema, schemaless_reader
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema

# Avro's single-object encoding: these two bytes, the schema's fingerprint in 8, and the body.
MAGIC = b"\xc3\x01"
HEADER_BYTES = 10
PATIENCE = 30

Verdict = dict[str, Any]


class Place(TypedDict):
    """How far one partition has been read, and the greatest [offset, ordinal] seen of each origin partition."""

    next: int
    marks: dict[str, list[int]]


def load_schemas(folder: Path) -> dict[bytes, Schema]:
    """Return every version of the verdict's schema, by the header of its records."""
    schemas: dict[bytes, Schema] = {}
    for file in folder.glob("verdict.v*.avsc"):
        schema = parse_schema(json.loads(file.read_bytes()))
        # fastavro gives the fingerprint little-endian, as the header has it.
        schemas[MAGIC + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))] = schema
    if not schemas:
        raise ValueError(f"{folder} has no verdict.v*.avsc")
    return schemas


def decode(schemas: dict[bytes, Schema], value: bytes) -> Verdict:
    schema = schemas.get(value[:HEADER_BYTES])
    if schema is None:
        raise ValueError("it has none of these schemas; if a newer memvigil wrote it, fetch that one's")
    verdict = cast(Verdict, schemaless_reader(io.BytesIO(value[HEADER_BYTES:]), schema))
    return {**verdict, "evidence": json.loads(verdict["evidence"])}


def is_fresh(place: Place, verdict: Verdict) -> bool:
    """A verdict can be published again, even long after those that followed it."""
    origin = verdict["origin"]
    source, mark = str(origin["partition"]), [origin["offset"], origin["ordinal"]]
    if mark <= place["marks"].get(source, []):
        return False
    place["marks"][source] = mark
    return True


def read(
    kafka: Consumer, topic: str, schemas: dict[bytes, Schema], places: dict[str, Place], *, follow: bool
) -> Iterator[Verdict]:
    """Yield the verdicts after `places`, which it keeps up to date."""
    layout = kafka.list_topics(topic, timeout=PATIENCE).topics[topic]
    if layout.error:
        raise KafkaException(layout.error)
    unfinished = set(layout.partitions)
    for partition in unfinished:
        places.setdefault(str(partition), Place(next=0, marks={}))
    kafka.assign([TopicPartition(topic, p, places[str(p)]["next"]) for p in unfinished])
    while follow or unfinished:
        if (record := kafka.poll(1)) is None:
            continue
        partition, offset = cast(int, record.partition()), cast(int, record.offset())
        if error := record.error():
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            unfinished.discard(partition)
            continue
        try:
            verdict = decode(schemas, record.value() or b"")
        except (ValueError, EOFError, IndexError) as cause:
            raise ValueError(f"offset {offset} in partition {partition} is unreadable: {cause}") from cause
        place = places[str(partition)]
        place["next"] = offset + 1
        if is_fresh(place, verdict):
            yield verdict


def main() -> None:
    parser = argparse.ArgumentParser(description="Print each of memvigil's verdicts once, as JSON.")
    parser.add_argument("brokers")
    parser.add_argument("--topic", default="memvigil.verdicts")
    parser.add_argument("--schemas", type=Path, required=True, help="the folder of .avsc files")
    parser.add_argument("--state", type=Path, required=True, help="the file that keeps the place")
    parser.add_argument("--follow", action="store_true", help="wait for more at the end")
    args = parser.parse_args()

    places: dict[str, Place] = json.loads(args.state.read_bytes()) if args.state.exists() else {}
    kafka = Consumer(
        {
            "bootstrap.servers": args.brokers,
            "group.id": "memvigil.consumer",
            # Offsets are saved with the marks, so Kafka keeps none. One that is gone is an error, not a skip.
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
        }
    )
    try:
        for verdict in read(kafka, args.topic, load_schemas(args.schemas), places, follow=args.follow):
            print(json.dumps(verdict, default=lambda time: time.isoformat()), flush=True)
            # With a database, save this in the transaction that has the verdict's effect.
            draft = args.state.with_name(args.state.name + ".new")
            draft.write_text(json.dumps(places))
            draft.replace(args.state)
    except (KafkaException, ValueError) as error:
        sys.exit(f"{args.topic}: {error}")
    finally:
        kafka.close()


if __name__ == "__main__":
    main()
