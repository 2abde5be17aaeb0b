openapi: "3.0.3"
info:
  title: memvigil
  version: "1"
  description: >-
    The HTTP API of memvigil's ingest role. In application/x-ndjson, the schema is that of each line, and a blank line is a
    keep-alive. x-roles lists the roles that may call an operation, and the admin token has them all. x-unbound keeps out a token
    that is bound to stores or prefixes, which other operations keep within them. Replies may gain fields. An unknown path under
    /v1/ is a 404, and an unknown method a 405 with Allow; both have an Error.
servers:
  - {url: /}
security:
  - {token: []}
tags:
  - {name: events}
  - {name: findings}
  - {name: lineage}
  - {name: incidents}
  - {name: stores}
  - {name: tokens}
  - {name: server}
paths:
  /v1/events:
    post:
      operationId: sendEvents
      tags: [events]
      summary: "Send events, and get an answer for each read"
      description: >-
        Each role may send only its own types of event. The form of the body, gzip and UTF-16 are recognised by content, whatever
        the headers say. Give events an id, so that sending them again after a 503 changes nothing.
      x-roles: [agent, feed, control]
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody:
        required: true
        content:
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Event"}}}
      responses:
        "200": {description: Every event is durable., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/verdicts:
    get:
      operationId: listVerdicts
      tags: [findings]
      summary: List or follow verdicts
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/key"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
        - {name: kind, in: query, description: Only these kinds., explode: false, schema: {type: array, items: {$ref: "#/components/schemas/Kind"}}}
        - name: severity
          in: query
          description: Only these severities.
          explode: false
          schema: {type: array, items: {$ref: "#/components/schemas/Severity"}}
        - {name: follow, in: query, description: Keep the stream open for new verdicts., schema: {type: boolean}}
      responses:
        "200":
          description: "The verdicts, by time."
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}, Memvigil-Unprotected: {$ref: "#/components/headers/Unprotected"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/VerdictsLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/quarantine:
    get:
      operationId: listQuarantine
      tags: [findings]
      summary: List the open findings that withhold
      x-roles: [control, viewer, agent]
      parameters:
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/key"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: "The findings, by store and key."
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}, Memvigil-Unprotected: {$ref: "#/components/headers/Unprotected"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/QuarantineLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/status:
    get:
      operationId: getStatus
      tags: [findings]
      summary: "Show each store's coverage, the lag and the open incidents"
      x-roles: [control, viewer]
      responses:
        "200": {description: "The status, within the token's grant.", content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/explain:
    get:
      operationId: explainKey
      tags: [findings]
      summary: Tell a key's story
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/theStore"}
        - {name: key, in: query, required: true, description: The key., schema: {type: string}}
      responses:
        "200":
          description: The story.
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Story"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/segments:
    get:
      operationId: listSegments
      tags: [findings]
      summary: List each segment's generations
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: A page of segments.
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Segments"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/trace:
    get:
      operationId: trace
      tags: [lineage]
      summary: Follow the lineage of a key or a source
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/key"}
        - {name: source, in: query, description: "A source, in place of store and key.", schema: {type: string}}
      responses:
        "200":
          description: "The contents that were reached, and their readers."
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LineageLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/trust/dry-run:
    get:
      operationId: tryTrust
      tags: [lineage]
      summary: Say what a trust event would change
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/since"}
        - {name: source, in: query, required: true, description: "A source: exact, or a prefix that ends in *.", schema: {type: string}}
        - {name: trusted, in: query, required: true, description: Whether it would be trusted., schema: {type: boolean}}
        - {name: until, in: query, description: "A time, or a duration for that long ago.", schema: {type: string}}
      responses:
        "200":
          description: The contents that it would change.
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/LineageLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/baseline:
    post:
      operationId: takeBaseline
      tags: [stores]
      summary: Name a store's present state
      description: "It scans the store's table, unless rows or root is given."
      x-roles: [control]
      parameters:
        - {$ref: "#/components/parameters/theStore"}
        - {$ref: "#/components/parameters/baseline"}
        - {$ref: "#/components/parameters/rows"}
        - {$ref: "#/components/parameters/root"}
        - {$ref: "#/components/parameters/at"}
      requestBody:
        required: false
        content:
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Row"}}
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Row"}}}
      responses:
        "200": {description: The scan and the event are durable., content: {application/json: {schema: {$ref: "#/components/schemas/AuditReceipt"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/audit:
    post:
      operationId: audit
      tags: [stores]
      summary: Ask for a judgement against a baseline
      description: "It scans the store's table, unless rows or root is given."
      x-roles: [control]
      parameters:
        - {$ref: "#/components/parameters/theStore"}
        - {$ref: "#/components/parameters/baseline"}
        - {$ref: "#/components/parameters/rows"}
        - {$ref: "#/components/parameters/root"}
        - {$ref: "#/components/parameters/at"}
      requestBody:
        required: false
        content:
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Row"}}
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Row"}}}
      responses:
        "200": {description: The scan and the event are durable., content: {application/json: {schema: {$ref: "#/components/schemas/AuditReceipt"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/incidents:
    get:
      operationId: listIncidents
      tags: [incidents]
      summary: List incidents
      description: >-
        A request with order or cursor is a page: limit is 100 by default and 1,000 at most, and the last line has the next cursor.
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/q"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
        - {name: all, in: query, description: Those that have ended too., schema: {type: boolean}}
        - {name: order, in: query, description: The order of a page., schema: {type: string, enum: [oldest, newest]}}
      responses:
        "200":
          description: The incidents.
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/IncidentsLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/incidents/{id}":
    get:
      operationId: getIncident
      tags: [incidents]
      summary: Show an incident with its keys and readers
      description: >-
        A request with order or cursor is a page: limit is 100 by default and 1,000 at most, and the last line has the next cursor.
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/key"}
        - {$ref: "#/components/parameters/q"}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
        - {name: order, in: query, description: The order of a page of items., schema: {type: string, enum: [key, newest]}}
      responses:
        "200":
          description: "The incident, its items, and then its readers."
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/IncidentLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/requests:
    post:
      operationId: ask
      tags: [incidents]
      summary: "Ask for a repair, a preview, an undo, an accept or an erase"
      x-roles: [control]
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Ask"}}}}
      responses:
        "200":
          description: The request is durable.
          headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/AskReply"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/TooWide"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/requests/{id}":
    get:
      operationId: getRequest
      tags: [incidents]
      summary: Show a request's progress
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200": {description: The progress., content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  "/v1/requests/{id}/items":
    get:
      operationId: listRequestItems
      tags: [incidents]
      summary: List the items of a request
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/store"}
        - {$ref: "#/components/parameters/key"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: "The items that it is at work on, or was the last to act on."
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/ItemsLine"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/maintenance/begin:
    post:
      operationId: beginMaintenance
      tags: [stores]
      summary: Let a migration change a store
      x-roles: [control]
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Maintenance"}}}}
      responses:
        "200": {description: The delegation is in force., content: {application/json: {schema: {$ref: "#/components/schemas/MaintenanceReceipt"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/TooWide"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/maintenance/end:
    post:
      operationId: endMaintenance
      tags: [stores]
      summary: End a migration
      x-roles: [control]
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Maintenance"}}}}
      responses:
        "200": {description: The delegation has ended., content: {application/json: {schema: {$ref: "#/components/schemas/MaintenanceReceipt"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/TooWide"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/protection:
    get:
      operationId: getProtection
      tags: [stores]
      summary: Show a store's owner and mode
      x-roles: [control, viewer]
      parameters:
        - {$ref: "#/components/parameters/theStore"}
        - {$ref: "#/components/parameters/since"}
      responses:
        "200": {description: "With since, it also counts the writes.", content: {application/json: {schema: {$ref: "#/components/schemas/Protection"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/protect:
    post:
      operationId: protect
      tags: [stores]
      summary: Take one step towards protecting a store
      x-roles: [control]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Protect"}}}}
      responses:
        "200": {description: The step has been judged., content: {application/json: {schema: {$ref: "#/components/schemas/Protection"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/rules:
    get:
      operationId: getRules
      tags: [server]
      summary: Show the version of the rules
      x-roles: [control, viewer]
      responses:
        "200":
          description: "The version in force, and each detector's newest."
          content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: upgradeRules
      tags: [server]
      summary: Move to the newest rules
      x-roles: [control]
      x-unbound: true
      responses:
        "200": {description: The newest version is in force., content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/whoami:
    get:
      operationId: whoami
      tags: [tokens]
      summary: Show the caller's own grant
      x-roles: [admin, control, viewer, agent, feed]
      responses:
        "200": {description: The grant., content: {application/json: {schema: {$ref: "#/components/schemas/Whoami"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/tokens:
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the stored tokens
      x-roles: [admin]
      x-unbound: true
      parameters:
        - {name: all, in: query, description: Those that have expired or were revoked too., schema: {type: boolean}}
      responses:
        "200": {description: The tokens., content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/TokensLine"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: createToken
      tags: [tokens]
      summary: Create a token
      x-roles: [admin]
      x-unbound: true
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TokenSpec"}}}}
      responses:
        "200": {description: The token is durable., content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/tokens/revoke:
    post:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token
      x-roles: [admin]
      x-unbound: true
      parameters:
        - {$ref: "#/components/parameters/user"}
        - {$ref: "#/components/parameters/note"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}}
      responses:
        "200": {description: The revocation is durable., content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/openapi.yaml:
    get:
      operationId: getDocument
      tags: [server]
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/yaml: {schema: {type: string}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /healthz:
    get:
      operationId: alive
      tags: [server]
      summary: Whether the process serves
      security: []
      responses:
        "200": {description: It does., content: {text/plain: {schema: {type: string}}}}
  /readyz:
    get:
      operationId: ready
      tags: [server]
      summary: Whether every role of the process is doing its work
      security: []
      responses:
        "200": {description: They are., content: {text/plain: {schema: {type: string}}}}
        "503": {description: "The reasons why not, one a line.", content: {text/plain: {schema: {type: string}}}}
  /metrics:
    get:
      operationId: getMetrics
      tags: [server]
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    store: {name: store, in: query, description: Only this store., schema: {type: string}}
    key: {name: key, in: query, description: Only this key., schema: {type: string}}
    limit: {name: limit, in: query, description: End after this many., schema: {type: integer, format: int64, minimum: 1}}
    cursor: {name: cursor, in: query, description: Continue after this cursor. Repeat the other parameters with it., schema: {type: string}}
    since: {name: since, in: query, description: "A time, or a duration such as 1h for that long ago.", schema: {type: string}}
    q: {name: q, in: query, description: "Only what has this text, in any case.", schema: {type: string}}
    theStore: {name: store, in: query, required: true, description: The store., schema: {type: string}}
    id: {name: id, in: path, required: true, description: Its id., schema: {type: string}}
    user:
      name: Memvigil-User
      in: header
      description: "Who the caller says it acts for, for the record. Percent-encoded, up to 128 bytes."
      schema: {type: string}
    note:
      name: Memvigil-Note
      in: header
      description: "A note for the record, such as a ticket. Percent-encoded, up to 1,000 bytes."
      schema: {type: string}
    baseline: {name: baseline, in: query, description: The baseline's name., schema: {type: string, default: default}}
    rows: {name: rows, in: query, description: The body lists the store., schema: {type: boolean}}
    root: {name: root, in: query, description: The root of the store's own auditor., schema: {type: string}}
    at:
      name: at
      in: query
      description: "When the listing or root began to be made: a time, or a duration for that long ago."
      schema: {type: string}
  headers:
    Warning: {description: "CODE: TEXT, a reason why the reply may say too little. It may be repeated.", schema: {type: string, pattern: "^[a-z_]+: "}}
    Unprotected: {description: "A configured store that has no owner, percent-encoded. It may be repeated.", schema: {type: string}}
    RetryAfter: {description: Seconds to wait., required: true, schema: {type: integer, minimum: 1}}
  responses:
    BadRequest:
      description: "A parameter, header or body is invalid. Nothing was applied."
      headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized:
      description: "The token is missing, unknown, expired or revoked, or there is no good client certificate."
      headers: {WWW-Authenticate: {description: Set if the token is at fault., schema: {type: string}}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Forbidden:
      description: "It is outside the token's role, stores or prefixes. Nothing was applied."
      headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotFound:
      description: "There is no such thing, or none that the token may see."
      headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooSlow: {description: The body came too slowly., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Conflict:
      description: It does not fit the present state.
      headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooLarge: {description: The body is over a limit., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    TooWide:
      description: What it would cover is over a limit.
      headers: {Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Busy:
      description: "The server is at a limit, or the token is past its rate. Nothing was applied."
      headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}, Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unavailable:
      description: >-
        The log, the detector or the view is down or behind, or ingest is starting or stopping. Some or all may have been applied.
      headers: {Retry-After: {$ref: "#/components/headers/RetryAfter"}, Memvigil-Warning: {$ref: "#/components/headers/Warning"}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Time: {type: string, format: date-time}
    Hash: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The SHA-256 of a value's canonical form.}
    Severity: {type: string, enum: [info, warning, critical]}
    Kind:
      type: string
      enum: [audit_failed, audit_passed, benign_rewrite, blind, cleared, compaction_skew, contested, contradicted, corrected, deferred,
        divergence, forget_failed, forget_unverified, frame_compromised, hold_changed, indeterminate, index_orphan, index_tampered,
        stale_derived, stale_index, tainted, untrusted_source, unverified, write_lost]
    Mode: {type: string, enum: [observe, quarantine, repair]}
    Duration: {type: string, description: "A Go duration, such as 500ms, 30s or 1h."}
    Error:
      description: Why a request was not served.
      type: object
      required: [error]
      properties:
        error: {type: string}
        line: {type: integer, format: int64, description: The line of the body that is at fault.}
        field: {type: string, description: The field or parameter that is at fault.}
    ErrorLine:
      description: Ends a stream that failed midway. What came before it is incomplete.
      type: object
      required: [type, error]
      properties:
        type: {type: string, enum: [error]}
        error: {type: string}
    WarningLine:
      description: Tells a follower of what a Memvigil-Warning header would.
      type: object
      required: [type, warning]
      properties:
        type: {type: string, enum: [warning]}
        warning: {type: string}
    LooseTime: {description: "RFC 3339, or a Unix time in seconds, milliseconds, microseconds or nanoseconds.", oneOf: [{type: string}, {type: number}]}
    Sources: {description: "Where content came from, such as user:42.", oneOf: [{type: string}, {type: array, items: {type: string}}]}
    Position:
      description: A change's place in its feed. A list is compared in order.
      oneOf: [{type: integer, format: int64}, {type: array, items: {type: integer, format: int64}}]
    Address:
      description: "A record of a log, or its offset in the same segment."
      oneOf:
        - {type: integer, format: int64}
        - type: object
          required: [offset]
          properties:
            segment: {type: string}
            gen: {type: integer, format: int64}
            offset: {type: integer, format: int64}
    Parent:
      description: What a content was made from.
      type: object
      required: [store, key]
      properties:
        store: {type: string}
        key: {type: string}
        value: {nullable: true}
        hash: {$ref: "#/components/schemas/Hash"}
    Part:
      description: "A vector or the like, beside the content. With no value or hash, it was deleted."
      type: object
      required: [name]
      properties:
        name: {type: string}
        value: {nullable: true}
        hash: {$ref: "#/components/schemas/Hash"}
    Common:
      description: What every event may have.
      type: object
      properties:
        id: {type: string, description: Makes a second delivery harmless.}
        at: {$ref: "#/components/schemas/LooseTime"}
      additionalProperties: true
    Content:
      description: "A value or its hash, never both, and where it came from."
      type: object
      properties:
        value: {nullable: true, description: Any JSON. It is hashed on arrival.}
        hash: {$ref: "#/components/schemas/Hash"}
        source: {$ref: "#/components/schemas/Sources"}
        derived_from: {type: array, items: {$ref: "#/components/schemas/Parent"}}
        claim: {type: string, description: The fact that it asserts.}
        claim_hash: {$ref: "#/components/schemas/Hash"}
        expires_at: {$ref: "#/components/schemas/LooseTime"}
        corrects: {type: boolean, description: It replaces content that was wrong.}
      additionalProperties: true
    IntentEvent:
      description: A write that is about to be made.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key, write_id]
          properties:
            type: {type: string, enum: [intent]}
            store: {type: string}
            key: {type: string}
            write_id: {type: string}
            writer: {type: string}
            op: {type: string, enum: [write, forget]}
            token: {type: integer, format: int64}
            consolidated: {type: boolean}
          additionalProperties: true
    AckEvent:
      description: The store reported success.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key, write_id]
          properties:
            type: {type: string, enum: [ack]}
            store: {type: string}
            key: {type: string}
            write_id: {type: string}
            version: {type: integer, format: int64}
          additionalProperties: true
    AbortEvent:
      description: The write certainly did not happen.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, key, write_id]
          properties:
            type: {type: string, enum: [abort]}
            store: {type: string}
            key: {type: string}
            write_id: {type: string}
          additionalProperties: true
    ReadEvent:
      description: "What the store returned: content, or absent. It gets an answer."
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key]
          properties:
            type: {type: string, enum: [read]}
            store: {type: string}
            key: {type: string}
            absent: {type: boolean}
            version: {type: integer, format: int64}
            reader: {type: string}
            replica: {type: boolean}
            segment: {type: string}
            gen: {type: integer, format: int64}
            offset: {type: integer, format: int64}
          additionalProperties: true
    LeaseEvent:
      description: Only the writer may write the keys under the prefix.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [lease]}
            store: {type: string}
            prefix: {type: string}
            writer: {type: string}
            token: {type: integer, format: int64}
            until: {$ref: "#/components/schemas/LooseTime"}
          additionalProperties: true
    ChangeEvent:
      description: A captured change.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key]
          properties:
            type: {type: string, enum: [change]}
            store: {type: string}
            key: {type: string}
            op: {type: string, enum: [put, delete, parts]}
            version: {type: integer, format: int64}
            position: {$ref: "#/components/schemas/Position"}
            over_limit: {type: string}
            parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
          additionalProperties: true
    TruncateEvent:
      description: Every key was deleted.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [truncate]}
            store: {type: string}
            position: {$ref: "#/components/schemas/Position"}
          additionalProperties: true
    HeartbeatEvent:
      description: The feed has delivered everything up to this time.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [heartbeat]}
            store: {type: string}
          additionalProperties: true
    GapEvent:
      description: The feed may have missed changes.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [gap]}
            store: {type: string}
            reason: {type: string}
          additionalProperties: true
    ScanEvent:
      description: The begin or end of a full listing.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, phase]
          properties:
            type: {type: string, enum: [scan]}
            store: {type: string}
            phase: {type: string, enum: [begin, end]}
            scan: {type: string}
          additionalProperties: true
    RowEvent:
      description: One key of a full listing.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key]
          properties:
            type: {type: string, enum: [row]}
            store: {type: string}
            key: {type: string}
            version: {type: integer, format: int64}
            over_limit: {type: string}
            parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
            scan: {type: string}
          additionalProperties: true
    WalAppendEvent:
      description: A record of a log-structured store.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key, segment, gen, offset]
          properties:
            type: {type: string, enum: [wal_append]}
            store: {type: string}
            key: {type: string}
            segment: {type: string}
            gen: {type: integer, format: int64}
            offset: {type: integer, format: int64}
            tombstone: {type: boolean}
            supersedes: {$ref: "#/components/schemas/Address"}
            valid_from: {$ref: "#/components/schemas/LooseTime"}
            copy: {type: boolean}
          additionalProperties: true
    IndexEntryEvent:
      description: "What an index holds, and the record that it was built from."
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - {$ref: "#/components/schemas/Content"}
        - type: object
          required: [type, store, key]
          properties:
            type: {type: string, enum: [index_entry]}
            store: {type: string}
            key: {type: string}
            segment: {type: string}
            gen: {type: integer, format: int64}
            offset: {type: integer, format: int64}
            deleted: {type: boolean}
          additionalProperties: true
    CompactionEvent:
      description: A phase of a segment's compaction.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, segment, gen, phase]
          properties:
            type: {type: string, enum: [compaction]}
            store: {type: string}
            segment: {type: string}
            gen: {type: integer, format: int64}
            phase: {type: string, enum: [started, interrupted, resumed, merged, indexed, dropped]}
          additionalProperties: true
    StoreEvent:
      description: Changes the settings that it names. An unknown one is refused.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [store]}
            store: {type: string}
            write_timeout: {$ref: "#/components/schemas/Duration"}
            read_lag: {$ref: "#/components/schemas/Duration"}
            grace: {$ref: "#/components/schemas/Duration"}
            settle: {$ref: "#/components/schemas/Duration"}
            canonical: {type: boolean}
            feed_timeout: {$ref: "#/components/schemas/Duration"}
            audit_interval: {$ref: "#/components/schemas/Duration"}
            group: {type: string}
            derived_from: {type: array, items: {type: string}}
            authority: {type: boolean}
            verbatim: {type: boolean}
            feed_attests: {type: boolean}
            withhold_unverified: {type: boolean}
            index_of: {type: string}
            max_lag: {type: integer, format: int64}
            compaction_cycle: {$ref: "#/components/schemas/Duration"}
            sampled: {type: boolean}
            mode: {$ref: "#/components/schemas/Mode"}
            repair_delay: {$ref: "#/components/schemas/Duration"}
          additionalProperties: true
    DelegateEvent:
      description: Someone else may change the keys under the prefix.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, to]
          properties:
            type: {type: string, enum: [delegate]}
            store: {type: string}
            prefix: {type: string}
            to: {type: string}
            until: {$ref: "#/components/schemas/LooseTime"}
          additionalProperties: true
    TrustEvent:
      description: "Classifies a source: exact, or a prefix that ends in *."
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, source, trusted]
          properties:
            type: {type: string, enum: [trust]}
            source: {type: string}
            trusted: {type: boolean}
            since: {$ref: "#/components/schemas/LooseTime"}
            until: {$ref: "#/components/schemas/LooseTime"}
          additionalProperties: true
    BaselineEvent:
      description: Names the store's present state.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, baseline]
          properties:
            type: {type: string, enum: [baseline]}
            store: {type: string}
            baseline: {type: string}
            root: {type: string}
          additionalProperties: true
    AuditEvent:
      description: Asks for a judgement against a baseline.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, baseline]
          properties:
            type: {type: string, enum: [audit]}
            store: {type: string}
            baseline: {type: string}
            root: {type: string}
          additionalProperties: true
    ResolveEvent:
      description: "Accepts what the store holds, and closes the key's findings."
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store, key, action]
          properties:
            type: {type: string, enum: [resolve]}
            store: {type: string}
            key: {type: string}
            action: {type: string, enum: [accept]}
            findings: {type: array, items: {type: string}}
          additionalProperties: true
    CatchUpEvent:
      description: Agents' spools may be draining.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type, store]
          properties:
            type: {type: string, enum: [catch_up]}
            store: {type: string}
          additionalProperties: true
    TickEvent:
      description: Only moves the clock.
      allOf:
        - {$ref: "#/components/schemas/Common"}
        - type: object
          required: [type]
          properties:
            type: {type: string, enum: [tick]}
          additionalProperties: true
    Event:
      description: "An event. Fields that its type does not have are ignored, and null means left out everywhere but in value."
      oneOf:
        - {$ref: "#/components/schemas/IntentEvent"}
        - {$ref: "#/components/schemas/AckEvent"}
        - {$ref: "#/components/schemas/AbortEvent"}
        - {$ref: "#/components/schemas/ReadEvent"}
        - {$ref: "#/components/schemas/LeaseEvent"}
        - {$ref: "#/components/schemas/ChangeEvent"}
        - {$ref: "#/components/schemas/TruncateEvent"}
        - {$ref: "#/components/schemas/HeartbeatEvent"}
        - {$ref: "#/components/schemas/GapEvent"}
        - {$ref: "#/components/schemas/ScanEvent"}
        - {$ref: "#/components/schemas/RowEvent"}
        - {$ref: "#/components/schemas/WalAppendEvent"}
        - {$ref: "#/components/schemas/IndexEntryEvent"}
        - {$ref: "#/components/schemas/CompactionEvent"}
        - {$ref: "#/components/schemas/StoreEvent"}
        - {$ref: "#/components/schemas/DelegateEvent"}
        - {$ref: "#/components/schemas/TrustEvent"}
        - {$ref: "#/components/schemas/BaselineEvent"}
        - {$ref: "#/components/schemas/AuditEvent"}
        - {$ref: "#/components/schemas/ResolveEvent"}
        - {$ref: "#/components/schemas/CatchUpEvent"}
        - {$ref: "#/components/schemas/TickEvent"}
      discriminator:
        propertyName: type
        mapping:
          intent: "#/components/schemas/IntentEvent"
          ack: "#/components/schemas/AckEvent"
          abort: "#/components/schemas/AbortEvent"
          read: "#/components/schemas/ReadEvent"
          lease: "#/components/schemas/LeaseEvent"
          change: "#/components/schemas/ChangeEvent"
          truncate: "#/components/schemas/TruncateEvent"
          heartbeat: "#/components/schemas/HeartbeatEvent"
          gap: "#/components/schemas/GapEvent"
          scan: "#/components/schemas/ScanEvent"
          row: "#/components/schemas/RowEvent"
          wal_append: "#/components/schemas/WalAppendEvent"
          index_entry: "#/components/schemas/IndexEntryEvent"
          compaction: "#/components/schemas/CompactionEvent"
          store: "#/components/schemas/StoreEvent"
          delegate: "#/components/schemas/DelegateEvent"
          trust: "#/components/schemas/TrustEvent"
          baseline: "#/components/schemas/BaselineEvent"
          audit: "#/components/schemas/AuditEvent"
          resolve: "#/components/schemas/ResolveEvent"
          catch_up: "#/components/schemas/CatchUpEvent"
          tick: "#/components/schemas/TickEvent"
    Origin:
      description: The event that caused an output.
      type: object
      required: [partition, offset, ordinal]
      properties:
        partition: {type: integer, format: int64}
        offset: {type: integer, format: int64}
        ordinal: {type: integer, format: int64}
    Answer:
      description: What to do with a value that was read.
      type: object
      required: [type, read, answer]
      properties:
        type: {type: string, enum: [answer]}
        read: {type: string, description: The read's id.}
        answer: {type: string, enum: [serve, retry, withhold]}
        would_be: {type: string, enum: [retry, withhold], description: The answer that observe mode spared it.}
        store: {type: string}
        key: {type: string}
        findings: {type: array, items: {type: string}}
        hash: {$ref: "#/components/schemas/Hash"}
        reader: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        origin: {$ref: "#/components/schemas/Origin"}
    Receipt:
      type: object
      required: [accepted, answers]
      properties:
        accepted: {type: integer, format: int64}
        answers: {type: array, items: {$ref: "#/components/schemas/Answer"}, description: "One for each read, in their order."}
    Verdict:
      description: A conclusion. One with a finding stays open until a verdict of the kind cleared repeats that finding.
      type: object
      required: [type, id, kind, severity, store, withhold, evidence, cursor]
      properties:
        type: {type: string, enum: [verdict]}
        id: {type: string, description: The same on every recomputation.}
        finding: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        kind: {$ref: "#/components/schemas/Kind"}
        clears: {$ref: "#/components/schemas/Kind"}
        reason: {type: string}
        severity: {$ref: "#/components/schemas/Severity"}
        store: {type: string}
        key: {type: string}
        segment: {type: string}
        withhold: {type: boolean}
        action: {type: string}
        evidence: {type: object, additionalProperties: true, description: Depends on the kind. It is empty for an agent.}
        origin: {$ref: "#/components/schemas/Origin"}
        cursor: {type: string, description: Continues the listing after this line.}
    VerdictsLine:
      description: One line of the verdicts.
      oneOf: [{$ref: "#/components/schemas/Verdict"}, {$ref: "#/components/schemas/WarningLine"}, {$ref: "#/components/schemas/ErrorLine"}]
      discriminator:
        propertyName: type
        mapping: {verdict: "#/components/schemas/Verdict", warning: "#/components/schemas/WarningLine", error: "#/components/schemas/ErrorLine"}
    QuarantineLine:
      description: One line of the quarantine.
      oneOf: [{$ref: "#/components/schemas/Verdict"}, {$ref: "#/components/schemas/ErrorLine"}]
      discriminator: {propertyName: type, mapping: {verdict: "#/components/schemas/Verdict", error: "#/components/schemas/ErrorLine"}}
    Ref:
      description: A content of a key.
      type: object
      properties:
        store: {type: string}
        key: {type: string}
        hash: {$ref: "#/components/schemas/Hash"}
    Write:
      description: One write of a content.
      type: object
      required: [at, vouched]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        writer: {type: string}
        source: {type: array, items: {type: string}}
        vouched: {type: boolean}
    LineageEntry:
      description: "A content, or as a repeat, one more edge to a content that has its own line."
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [entry, repeat]}
        store: {type: string}
        key: {type: string}
        hash: {$ref: "#/components/schemas/Hash"}
        relation: {type: string, enum: [ancestor, descendant]}
        depth: {type: integer, format: int64}
        via: {$ref: "#/components/schemas/Ref"}
        indirect: {type: boolean, description: Contents outside the grant lie between this one and via.}
        live: {type: boolean}
        writes: {type: array, items: {$ref: "#/components/schemas/Write"}}
        withheld: {type: array, items: {$ref: "#/components/schemas/Kind"}, description: The kinds that hold it now.}
        why: {type: string}
    LineageServed:
      description: One reader's reads of a content.
      type: object
      required: [type, count]
      properties:
        type: {type: string, enum: [served]}
        store: {type: string}
        key: {type: string}
        hash: {$ref: "#/components/schemas/Hash"}
        relation: {type: string, enum: [ancestor, descendant]}
        depth: {type: integer, format: int64}
        reader: {type: string}
        count: {type: integer, format: int64}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
    Totals:
      type: object
      required: [entries, withheld, served, unchanged, hidden]
      properties:
        entries: {type: integer, format: int64}
        withheld: {type: integer, format: int64}
        served: {type: integer, format: int64}
        unchanged: {type: integer, format: int64, description: "Reached by a dry run, and withheld either way."}
        hidden: {type: integer, format: int64, description: Left out for being outside the grant.}
        cut_off: {type: string, description: Why the answer is incomplete.}
    LineageEnd:
      description: Ends a whole answer.
      type: object
      required: [type, totals]
      properties:
        type: {type: string, enum: [end]}
        totals: {$ref: "#/components/schemas/Totals"}
    LineageLine:
      description: One line of a trace or a dry run.
      oneOf:
        - {$ref: "#/components/schemas/LineageEntry"}
        - {$ref: "#/components/schemas/LineageServed"}
        - {$ref: "#/components/schemas/LineageEnd"}
        - {$ref: "#/components/schemas/ErrorLine"}
      discriminator:
        propertyName: type
        mapping:
          entry: "#/components/schemas/LineageEntry"
          repeat: "#/components/schemas/LineageEntry"
          served: "#/components/schemas/LineageServed"
          end: "#/components/schemas/LineageEnd"
          error: "#/components/schemas/ErrorLine"
    Row:
      description: One key of a store's listing.
      type: object
      required: [key]
      properties:
        key: {type: string}
        value: {nullable: true}
        hash: {$ref: "#/components/schemas/Hash"}
        version: {type: integer, format: int64}
      additionalProperties: true
    AuditReceipt:
      type: object
      required: [id, store, baseline, root, at]
      properties:
        id: {type: string, description: The event's. An audit's verdict has it in its evidence.}
        store: {type: string}
        baseline: {type: string}
        root: {type: string}
        rows: {type: integer, format: int64, description: Left out if the root was given.}
        at: {$ref: "#/components/schemas/Time"}
    Cause:
      type: object
      required: [kind]
      properties:
        kind:
          type: string
          enum: [tampering, failed_forget, unproven_writes, blind, distrust, correction, contradiction, stale_derived, skewed_segment,
            index, review, audit, erase]
        store: {type: string}
        name: {type: string, description: "The distrusted source, the segment, or the reason for blindness or for a failed audit."}
    Incident:
      description: Findings that have one cause.
      type: object
      required: [type, id, cause, severity, began, last, stores, states, plan, kinds, modes]
      properties:
        type: {type: string, enum: [incident]}
        id: {type: string}
        cause: {$ref: "#/components/schemas/Cause"}
        severity: {$ref: "#/components/schemas/Severity"}
        began: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        stores: {type: object, additionalProperties: {type: integer, format: int64}, description: "Its items, by store."}
        states: {type: object, additionalProperties: {type: integer, format: int64}, description: "Its items, by state."}
        plan: {type: object, additionalProperties: {type: integer, format: int64}, description: "Its open items, by what would be done."}
        kinds: {type: object, additionalProperties: {type: integer, format: int64}, description: "Its findings, by kind or kind/reason."}
        modes: {type: object, additionalProperties: {$ref: "#/components/schemas/Mode"}}
        hidden: {type: integer, format: int64, description: "Items outside the grant, which no other count includes."}
    ItemState:
      type: string
      enum: [planned, queued, running, waiting, verifying, needs_approval, escalated, undone, repaired, accepted, erased, cleared]
    ItemFinding:
      type: object
      required: [id, kind]
      properties:
        id: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        reason: {type: string}
        content: {$ref: "#/components/schemas/Hash"}
        by: {type: string, description: The type of the event that showed it.}
        closed: {type: boolean}
    Outcome:
      description: A step of a repair.
      type: object
      required: [at, op, outcome]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        op: {type: string}
        outcome: {type: string, enum: [began, done, skipped, refused, deferred, needs_approval, escalated]}
        reason: {type: string}
        request: {type: string}
    Order:
      description: The request that an item waits on.
      type: object
      required: [request, op, actor]
      properties:
        request: {type: string}
        op: {type: string}
        actor: {type: string}
        restored_to: {$ref: "#/components/schemas/Time"}
    Change:
      description: What an undo would take back.
      type: object
      required: [op, write_id]
      properties:
        op: {type: string}
        write_id: {type: string}
        request: {type: string}
        actor: {type: string}
        before: {$ref: "#/components/schemas/Hash"}
        after: {$ref: "#/components/schemas/Hash"}
        stray: {type: boolean}
        claim: {$ref: "#/components/schemas/Hash"}
        final: {type: string, description: Why it cannot be undone.}
    Served:
      description: One reader's reads of the contents that findings name.
      type: object
      required: [reader, count, first, last]
      properties:
        reader: {type: string}
        count: {type: integer, format: int64}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
    Item:
      description: A key or segment of an incident.
      type: object
      required: [type, incident, store, state, plan]
      properties:
        type: {type: string, enum: [item]}
        incident: {type: string}
        store: {type: string}
        key: {type: string}
        segment: {type: string}
        state: {$ref: "#/components/schemas/ItemState"}
        plan: {type: string}
        findings: {type: array, items: {$ref: "#/components/schemas/ItemFinding"}}
        last: {$ref: "#/components/schemas/Outcome"}
        preview: {$ref: "#/components/schemas/Outcome"}
        order: {$ref: "#/components/schemas/Order"}
        changed: {$ref: "#/components/schemas/Change"}
        aside: {type: boolean, description: It is in the store's side table.}
        erase: {type: string, enum: [key, prefix, descendant]}
        served: {type: array, items: {$ref: "#/components/schemas/Served"}, description: Up to 16 readers.}
    IncidentServed:
      description: What one reader was served of a whole incident.
      type: object
      required: [type, reader, count, first, last, keys]
      properties:
        type: {type: string, enum: [served]}
        reader: {type: string}
        count: {type: integer, format: int64}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
        keys: {type: integer, format: int64}
    End:
      description: Ends a whole answer.
      type: object
      required: [type, count]
      properties:
        type: {type: string, enum: [end]}
        count: {type: integer, format: int64, description: "All that matched, or a page's own count."}
        served: {type: integer, format: int64}
        unlisted: {type: integer, format: int64, description: Reads by readers that have no line.}
        joined: {type: integer, format: int64, description: Open items that came after the request.}
        next: {type: string, description: The cursor of the next page.}
    IncidentsLine:
      description: One line of the incidents.
      oneOf: [{$ref: "#/components/schemas/Incident"}, {$ref: "#/components/schemas/End"}, {$ref: "#/components/schemas/ErrorLine"}]
      discriminator:
        propertyName: type
        mapping: {incident: "#/components/schemas/Incident", end: "#/components/schemas/End", error: "#/components/schemas/ErrorLine"}
    IncidentLine:
      description: One line of an incident.
      oneOf:
        - {$ref: "#/components/schemas/Incident"}
        - {$ref: "#/components/schemas/Item"}
        - {$ref: "#/components/schemas/IncidentServed"}
        - {$ref: "#/components/schemas/End"}
        - {$ref: "#/components/schemas/ErrorLine"}
      discriminator:
        propertyName: type
        mapping:
          incident: "#/components/schemas/Incident"
          item: "#/components/schemas/Item"
          served: "#/components/schemas/IncidentServed"
          end: "#/components/schemas/End"
          error: "#/components/schemas/ErrorLine"
    ItemsLine:
      description: One line of a request's items.
      oneOf: [{$ref: "#/components/schemas/Item"}, {$ref: "#/components/schemas/End"}, {$ref: "#/components/schemas/ErrorLine"}]
      discriminator:
        propertyName: type
        mapping: {item: "#/components/schemas/Item", end: "#/components/schemas/End", error: "#/components/schemas/ErrorLine"}
    Ask:
      description: "Give incident, which store and key may narrow, or store and key. An erase takes store, with keys, prefix or both."
      type: object
      required: [op]
      properties:
        id: {type: string, description: A repeat of an id only returns its progress.}
        op: {type: string, enum: [repair, preview, undo, accept, erase]}
        incident: {type: string}
        store: {type: string}
        key: {type: string}
        restored_to: {$ref: "#/components/schemas/LooseTime"}
        keys: {type: array, items: {type: string}}
        prefix: {type: string}
        dry_run: {type: boolean, description: "Has an erase say what it would cover, and do nothing."}
      additionalProperties: false
    Progress:
      description: A request. It is over when pending is 0.
      type: object
      required: [id, op, actor, at, incidents, items, pending, waiting, failed]
      properties:
        id: {type: string}
        op: {type: string}
        actor: {type: string}
        note: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        incidents: {type: array, items: {type: string}}
        items: {type: integer, format: int64}
        pending: {type: integer, format: int64}
        waiting: {type: integer, format: int64, description: Pending items that cannot go on for now.}
        failed: {type: integer, format: int64}
        more: {type: boolean, description: An erase was logged in part. Send it again.}
    Target:
      type: object
      required: [store]
      properties:
        store: {type: string}
        key: {type: string}
        segment: {type: string}
    EraseCoverage:
      description: What an erase would cover.
      type: object
      required: [keys, recorded, descendants]
      properties:
        keys: {type: integer, format: int64}
        recorded: {type: integer, format: int64, description: Live keys under the prefix that have lineage.}
        descendants: {type: integer, format: int64}
        examples: {type: array, items: {$ref: "#/components/schemas/Target"}}
    AskReply:
      description: "The request's progress or, for a dry run, what it would cover."
      oneOf: [{$ref: "#/components/schemas/Progress"}, {$ref: "#/components/schemas/EraseCoverage"}]
    Maintenance:
      description: "A begin takes for, and an end takes wait and force."
      type: object
      required: [store]
      properties:
        store: {type: string}
        prefix: {type: string}
        for: {$ref: "#/components/schemas/Duration"}
        wait: {$ref: "#/components/schemas/Duration"}
        force: {type: boolean}
      additionalProperties: false
    MaintenanceReceipt:
      type: object
      required: [store]
      properties:
        store: {type: string}
        prefix: {type: string}
        until: {$ref: "#/components/schemas/Time"}
        lapsed: {type: boolean, description: The delegation had run out by itself.}
        heartbeat: {type: boolean, description: The feed had caught up.}
        rows: {type: integer, format: int64, description: Set if the table was scanned.}
        warning: {type: string}
    Protect:
      type: object
      required: [store, step]
      properties:
        store: {type: string}
        step: {type: string, enum: [lease, scan, quarantine]}
        writer: {type: string, description: Who gets the lease.}
      additionalProperties: false
    Writes:
      description: "A store's writes, and how many of them were ledgered."
      type: object
      required: [since, ledgered, writers, puts, sourceless, unledgered, undecided]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        ledgered: {type: integer, format: int64}
        writers: {type: object, additionalProperties: {type: integer, format: int64}}
        puts: {type: integer, format: int64}
        sourceless: {type: integer, format: int64}
        unledgered: {type: integer, format: int64}
        last_unledgered: {$ref: "#/components/schemas/Time"}
        last_key: {type: string}
        undecided: {type: integer, format: int64}
    Protection:
      type: object
      required: [store, mode]
      properties:
        store: {type: string}
        owner: {type: string, description: Left out unless the whole store has a standing lease.}
        mode: {$ref: "#/components/schemas/Mode"}
        sampled: {type: boolean}
        rows: {type: integer, format: int64, description: Set if the table was just scanned.}
        writes: {$ref: "#/components/schemas/Writes"}
    DetectorRules:
      type: object
      required: [partitions, newest]
      properties:
        host: {type: string}
        partitions: {type: array, items: {type: integer, format: int64}}
        newest: {type: integer, format: int64}
    Rules:
      type: object
      required: [version, newest, detectors]
      properties:
        version: {type: integer, format: int64, description: The version in force.}
        newest: {type: integer, format: int64, description: The last that this ingest has.}
        detectors: {type: array, items: {$ref: "#/components/schemas/DetectorRules"}}
        raised: {type: boolean}
    TokenSpec:
      type: object
      required: [name, sha256, role]
      properties:
        name: {type: string}
        sha256: {type: string, description: "The SHA-256 of the secret, in hex. The secret itself is never sent."}
        role: {type: string, enum: [agent, feed, control, viewer]}
        writer: {type: string}
        stores: {type: array, items: {type: string}}
        prefixes: {type: array, items: {type: string}}
        expires: {$ref: "#/components/schemas/Time"}
        rate: {type: integer, format: int64, description: Events a second at each ingest.}
        burst: {type: integer, format: int64}
      additionalProperties: false
    Deed:
      type: object
      required: [at, actor]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        actor: {type: string}
        note: {type: string}
    Token:
      type: object
      required: [type, id, name, role, state, created]
      properties:
        type: {type: string, enum: [token]}
        id: {type: string}
        name: {type: string}
        role: {type: string, enum: [agent, feed, control, viewer]}
        writer: {type: string}
        stores: {type: array, items: {type: string}}
        prefixes: {type: array, items: {type: string}}
        expires: {$ref: "#/components/schemas/Time"}
        rate: {type: integer, format: int64, description: Events a second at each ingest.}
        burst: {type: integer, format: int64}
        state: {type: string, enum: [active, expired, revoked]}
        created: {$ref: "#/components/schemas/Deed"}
        revoked: {$ref: "#/components/schemas/Deed"}
    TokensLine:
      description: One line of the tokens.
      oneOf: [{$ref: "#/components/schemas/Token"}, {$ref: "#/components/schemas/End"}, {$ref: "#/components/schemas/ErrorLine"}]
      discriminator:
        propertyName: type
        mapping: {token: "#/components/schemas/Token", end: "#/components/schemas/End", error: "#/components/schemas/ErrorLine"}
    Revocation:
      type: object
      required: [token]
      properties:
        token: {type: string, description: "A name, an id or the digest of a secret."}
      additionalProperties: false
    Whoami:
      type: object
      required: [name, roles, stores, prefixes]
      properties:
        name: {type: string}
        roles: {type: array, items: {type: string, enum: [admin, control, viewer, agent, feed]}}
        stores: {type: array, items: {type: string}, description: An empty list is no bound.}
        prefixes: {type: array, items: {type: string}, description: An empty list is no bound.}
    Compaction:
      type: object
      required: [gen, phase, at]
      properties:
        gen: {type: integer, format: int64}
        phase: {type: string}
        at: {$ref: "#/components/schemas/Time"}
    Segment:
      description: "A segment of a log, with the indexes that follow it."
      type: object
      required: [store, segment, log_gen, index_gen, skew, phase, at, history, max_lag, indexes, skewed]
      properties:
        store: {type: string}
        segment: {type: string}
        log_gen: {type: integer, format: int64}
        index_gen: {type: integer, format: int64}
        assumed: {type: boolean, description: No index has given its generation yet.}
        skew: {type: integer, format: int64}
        since: {$ref: "#/components/schemas/Time"}
        phase: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        history: {type: array, items: {$ref: "#/components/schemas/Compaction"}}
        max_lag: {type: integer, format: int64}
        indexes: {type: array, items: {type: string}}
        skewed: {type: boolean, description: A compaction_skew finding is open on it.}
        incidents: {type: array, items: {type: string}}
    Segments:
      type: object
      required: [segments]
      properties:
        segments: {type: array, items: {$ref: "#/components/schemas/Segment"}}
        next: {type: string, description: The cursor of the next page.}
    Coverage:
      description: From the worst to the best. Only watched may be shown as good.
      type: string
      enum: [blind, unknown, enrolling, unprotected, no_feed, degraded, standby, watched]
    Gap:
      description: One reason why a lack of findings proves too little.
      type: object
      required: [coverage, code, text]
      properties:
        coverage: {$ref: "#/components/schemas/Coverage"}
        code: {type: string}
        text: {type: string}
        command: {type: string}
    Stage:
      description: A stage of the pipeline.
      type: object
      required: [name, state, lag_records, lag_seconds, text]
      properties:
        name: {type: string, enum: [log, detector, reconciler, view]}
        state: {type: string, enum: [ok, behind, down, unknown]}
        lag_records: {type: integer, format: int64}
        lag_seconds: {type: number}
        text: {type: string}
    Feed:
      type: object
      required: [kind, text]
      properties:
        kind: {type: string, enum: [postgres, scan, debezium, external, none]}
        last_seen: {$ref: "#/components/schemas/Time"}
        text: {type: string}
    Lease:
      type: object
      required: [text]
      properties:
        owner: {type: string}
        text: {type: string}
    LastAudit:
      type: object
      required: [at, passed, text]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        passed: {type: boolean}
        reason: {type: string}
        text: {type: string}
    StoreStatus:
      description: How one store is covered.
      type: object
      required: [name, known, mode, coverage, gaps, feed, lease, open_incidents]
      properties:
        name: {type: string}
        known: {type: string, enum: [configured, declared, seen]}
        mode: {$ref: "#/components/schemas/Mode"}
        coverage: {$ref: "#/components/schemas/Coverage"}
        gaps: {type: array, items: {$ref: "#/components/schemas/Gap"}}
        feed: {$ref: "#/components/schemas/Feed"}
        last_scan: {$ref: "#/components/schemas/Time"}
        lease: {$ref: "#/components/schemas/Lease"}
        audit: {$ref: "#/components/schemas/LastAudit"}
        index_of: {type: string}
        open_incidents: {type: integer, format: int64}
    IncidentBrief:
      type: object
      required: [id, severity, cause, began, stores, text]
      properties:
        id: {type: string}
        severity: {$ref: "#/components/schemas/Severity"}
        cause: {type: string}
        began: {$ref: "#/components/schemas/Time"}
        stores: {type: array, items: {type: string}}
        text: {type: string}
    OpenIncidents:
      type: object
      required: [known, open, listed]
      properties:
        known: {type: boolean, description: "If it is false, open is the least that there are."}
        open: {type: integer, format: int64}
        listed: {type: array, items: {$ref: "#/components/schemas/IncidentBrief"}}
    Status:
      type: object
      required: [at, health, summary, pipeline, stores, incidents]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        health: {type: string, enum: [ok, incidents, blind]}
        summary: {type: string}
        pipeline: {type: array, items: {$ref: "#/components/schemas/Stage"}}
        stores: {type: array, items: {$ref: "#/components/schemas/StoreStatus"}}
        more_stores: {type: boolean}
        incidents: {$ref: "#/components/schemas/OpenIncidents"}
    OpenFinding:
      type: object
      required: [id, at, kind, severity, withhold, text]
      properties:
        id: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        kind: {$ref: "#/components/schemas/Kind"}
        reason: {type: string}
        severity: {$ref: "#/components/schemas/Severity"}
        withhold: {type: boolean}
        segment: {type: string}
        incident: {type: string}
        state: {$ref: "#/components/schemas/ItemState"}
        text: {type: string}
        evidence: {type: object, additionalProperties: true, description: The verdict's.}
    TimelineEntry:
      type: object
      required: [at, type, text, kind]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        type: {type: string, enum: [write, observed, read, verdict, action, store]}
        text: {type: string, description: Says it all in plain words.}
        count: {type: integer, format: int64}
        last: {$ref: "#/components/schemas/Time"}
        kind: {type: string, description: "A verdict's kind, an event's type, an action's name or a read's answer."}
        reason: {type: string}
        severity: {$ref: "#/components/schemas/Severity"}
        finding: {type: string}
        incident: {type: string}
        hash: {$ref: "#/components/schemas/Hash"}
        actor: {type: string}
        sources: {type: array, items: {type: string}}
        parents: {type: array, items: {$ref: "#/components/schemas/Ref"}}
        evidence: {type: object, additionalProperties: true}
    Reader:
      description: One reader's reads of one content that got one answer.
      type: object
      required: [reader, answer, bad, count, first, last, text]
      properties:
        reader: {type: string}
        answer: {type: string, enum: [serve, retry, withhold]}
        hash: {$ref: "#/components/schemas/Hash"}
        bad: {type: boolean, description: A finding names the content.}
        count: {type: integer, format: int64}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
        text: {type: string}
    NextStep:
      description: A command to run.
      type: object
      required: [action, command, why]
      properties:
        action: {type: string}
        command: {type: string}
        why: {type: string}
    Story:
      description: All that is known of one key.
      type: object
      required: [store, key, at, state, summary, mode, coverage, gaps, open, incidents, timeline, readers, cuts, next]
      properties:
        store: {type: string}
        key: {type: string}
        at: {$ref: "#/components/schemas/Time"}
        state: {type: string, enum: [withheld, flagged, unverified, unknown, clear]}
        summary: {type: string}
        mode: {$ref: "#/components/schemas/Mode"}
        coverage: {$ref: "#/components/schemas/Coverage"}
        gaps: {type: array, items: {$ref: "#/components/schemas/Gap"}}
        open: {type: array, items: {$ref: "#/components/schemas/OpenFinding"}}
        incidents: {type: array, items: {type: string}}
        timeline: {type: array, items: {$ref: "#/components/schemas/TimelineEntry"}}
        readers: {type: array, items: {$ref: "#/components/schemas/Reader"}}
        cuts: {type: array, items: {type: string}, description: What was left out.}
        next: {type: array, items: {$ref: "#/components/schemas/NextStep"}}
