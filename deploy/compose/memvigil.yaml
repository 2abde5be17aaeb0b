kafka:
  brokers: [kafka:9092]
stores:
  mem:
    owner: agent
    # To watch a table, add this, and put MEMVIGIL_STORES_MEM_POSTGRES_DSN in secrets.env.
    # postgres: {table: public.memories, key: [id], content: [body]}
