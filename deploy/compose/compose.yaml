# The three roles apart, on a single Kafka broker. Name your stores in memvigil.yaml.
name: memvigil

x-role: &role
  build: ../..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  environment:
    MEMVIGIL_CONFIG: /etc/memvigil/memvigil.yaml
  env_file:
    - {path: secrets.env, required: false}
  configs:
    - {source: memvigil, target: /etc/memvigil/memvigil.yaml}
  extra_hosts: ["host.docker.internal:host-gateway"]
  depends_on: [kafka]

services:
  ingest:
    <<: *role
    command: [ingest]
    ports: ["127.0.0.1:7411:7411"]
    volumes: ["ingest:/data"]
  detector:
    <<: *role
    command: [detector]
    volumes: ["detector:/data"]
  reconciler:
    <<: *role
    command: [reconciler]
    volumes: ["reconciler:/data"]
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

configs:
  memvigil:
    file: memvigil.yaml

volumes:
  ingest:
  detector:
  reconciler:
  kafka:
