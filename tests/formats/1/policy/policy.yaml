# Every key of version 1.
version: 1
mode: enforce
include: [base.yaml]
x-reading: &reading {methods: [GET, HEAD]}

registries:
  - kind: npm
    url: "https://npm.example.com/"
    mirror: "https://mirror.example.com/npm"
    addresses: [10.20.0.0/24]
    storage: [{host: storage.example.com, ports: [8443], addresses: [10.21.0.0/24]}]
    foreign_credentials: true
    budget: {requests: 5000, sent: 20M}
  - kind: pypi
    url: "https://pypi.example.com/simple"
    files: "https://files.example.com/packages"
    mirror: {url: "https://mirror.example.com/simple", files: "https://mirror.example.com/files"}
  - kind: go
    url: "https://go.example.com"
    checksums: "https://sum.example.com"
    mirror: {url: "https://mirror.example.com/go", checksums: "https://mirror.example.com/sum"}
  - kind: oci
    url: "https://images.example.com/acme"
    tokens: "https://images.example.com/token"
    mirror: {url: "https://cache.example.com/acme", tokens: "https://cache.example.com/token"}
  - {kind: git, url: "https://git.example.com/acme/app", push: ["refs/heads/agent/*"]}
  - {kind: cargo, url: "https://crates.example.com/index"}
  - {kind: maven, url: "https://maven.example.com/releases"}
  - {kind: rubygems, url: "https://gems.example.com"}
  - {kind: apt, url: "https://apt.example.com/packages"}
  - {kind: conda, url: "https://channels.example.com/main"}

packages:
  allow: [{purl: "pkg:npm/*", reason: Only npm is in use yet.}, "pkg:npm/@acme/*"]
  deny: [{purl: "pkg:npm/banned@1.0.0", reason: Use another.}]
  min_age:
    age: 3d
    except:
      - {purl: "pkg:npm/@acme/*", reason: Ours.}
      - ["pkg:golang/*", "pkg:oci/*", "pkg:maven/*", "pkg:deb/*", "pkg:conda/*"]
  advisories:
    from: [advisories/]
    severity: high
    ignore: [EXAMPLE-2]
    except: [{purl: "pkg:npm/@acme/*", reason: Ours.}, "pkg:oci/*", "pkg:deb/*", "pkg:conda/*"]
  only:
    files: [package-lock.json]
    except: [{purl: "pkg:npm/@acme/*", reason: Ours.}]

allow:
  - host: api.example.com
    methods: [GET, POST]
    paths: ["/v1/**"]
    tls_only: true
    budget: {requests: 1000, sent: 10M}
  - {<<: *reading, host: "*.docs.example.com", websocket: true}
  - {host: models.example.com, llm: anthropic, record_prompts: true, foreign_credentials: true}
  - {host: db.example.com, ports: [5432], protocol: tcp, addresses: [10.1.2.0/24]}
  - {host: pinned.example.com, protocol: tls}
  - orders.example.com
  - s3.example.com
deny:
  - host: api.example.com
    ports: [443]
    methods: [POST]
    paths: ["/v1/admin/**"]
    reason: Ask the platform team.

credentials:
  - name: payments
    from: {env: PAYMENTS_TEST_KEY}
    must_match: sk_test_
    env: PAYMENTS_KEY
    prefix: sk_test_
    header: "Authorization: Bearer {}"
    basic: agent
    query: [key]
    scope: [{host: api.example.com, ports: [443], methods: [POST], paths: ["/v1/charges/**"]}]
    ttl: 30m
    uses: 100
    rate: 60/m
  - name: reports
    from: {command: [print-secret, reports], refresh: 10m, timeout: 20s}
    aws:
      key_id: EXAMPLEKEYID
      session_token: {env: REPORTS_SESSION}
      regions: [eu-west-1]
      services: [s3]
    scope: [s3.example.com]
  - name: orders
    from: {file: orders-secret}
    oauth2:
      token_url: "https://login.example.com/token"
      client_id: agent
      scopes: [orders.read]
      audience: orders
      client_secret_in_body: true
      addresses: [10.3.0.0/24]
    scope: [orders.example.com]
  - {name: db, from: {env: DB_PASSWORD}, env: PGPASSWORD, expose: true}

guard: {allow_ranges: [198.51.100.0/24]}
upstream:
  proxy: "http://proxy.example.com:3128"
  auth: {env: PROXY_LOGIN}
  except: [{host: db.example.com}]
  resolve: true
  ca: ca.pem

limits:
  timeout: 10m
  lifetime: 2h
  idle_timeout: 20m
  memory: 4G
  cpus: 2
  disk: 1G
  processes: 500
  isolation: namespace
  output: 1M
  log: 1G
  log_part: 16M
  connect: 5s
  idle: 5m
  connections: 1000
  streams: 100
  request_head: 32K
  header_fields: 128
  path: 8K
  body: 100M
  buffers: 128M
  budget: {requests: 100000, sent: 1G}

tests:
  - name: a charge gets the key
    request: "POST https://api.example.com/v1/charges/1"
    body: true
    expect: allow
    credential: payments
  - {request: "GET https://a.docs.example.com/live", websocket: true, expect: allow}
  - request: "GET https://api.example.com/v1/charges"
    resolves_to: 10.0.0.5
    expect: deny
    reason: internal_address
  - {package: "pkg:npm/listed@1.0.0", age: 2h, expect: deny, reason: package_too_new}
  - {package: "pkg:npm/listed@1.0.0", age: 4d, expect: allow}
