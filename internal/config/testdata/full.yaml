# Every section.
data: /var/lib/memvigil
listen: 127.0.0.1:8000
topic_prefix: prod.memvigil.
partitions: 12
kafka:
  brokers: [localhost:9092, localhost:9093]
  replication_factor: 3
  session_timeout: 10s
  tls:
    ca: ca.pem
  sasl:
    mechanism: SCRAM-SHA-512
    username: memvigil
    password: "hunter2"
stores:
  mem:
    owner: agent
    write_timeout: 1m
    canonical: true
    max_lag: 2
    postgres:
      dsn: postgres://memvigil:hunter2@localhost/app
      table: public.memories
      key: [tenant, id]
      content:
        - body
  résumés:
    derived_from: [mem]
tokens:
  - file: agent.token
    role: agent
    writer: agent
    stores: [mem]
inbound:
  - topic: billing.agents
    role: agent
    writer: billing
    prefixes: ["a,b"]
