openapi: 3.1.0
info:
  title: weir
  version: "1"
  description: |
    The API of `weir serve`, on the Unix socket `api.sock` in its state folder. Only the folder's
    owner may call it. Each connection carries one call.

        curl --unix-socket ~/.local/state/weir/api.sock http://weir/v1/sandboxes

    A request with a member that weir does not know is refused. An answer may gain members, and a
    stream may gain events: ignore those that you do not know. A member with nothing to say is absent.
servers:
  - url: http://weir

paths:
  /v1:
    get:
      operationId: showService
      summary: The version of weir
      responses:
        "200":
          description: It is serving.
          content:
            application/json:
              schema:
                type: object
                required: [version]
                properties:
                  version: {type: string}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      summary: The sandboxes, without their summaries
      description: One that ended by itself stays in the list until it is removed.
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      operationId: createSandbox
      summary: Start a sandbox
      description: Answers once it can run commands. A limit here can lower the policy's, never raise it.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                policy: {$ref: "#/components/schemas/Policy"}
                policy_file: {$ref: "#/components/schemas/PolicyFile"}
                secrets: {$ref: "#/components/schemas/Secrets"}
                host_env: {$ref: "#/components/schemas/HostEnvironment"}
                isolation: {enum: [auto, microvm, gvisor, namespace], default: auto}
                vmm: {enum: [qemu, firecracker], default: qemu}
                image:
                  type: string
                  description: The absolute path of a root folder, a tar or an OCI layout.
                snapshot:
                  type: string
                  description: |
                    A snapshot to go on from, with its isolation, image and files. Its policy and
                    options are the defaults. Secrets must be given again.
                workspace:
                  type: string
                  description: "`DIR`, `DIR:ro` or `DIR:copy`, absolute. The default is private and empty."
                mounts:
                  type: array
                  items: {type: string, description: "`DIR[:TARGET][:rw]`, absolute."}
                hide:
                  type: array
                  items: {type: string, description: A glob of files in shared folders.}
                env: {$ref: "#/components/schemas/Names"}
                cwd: {type: string, default: /workspace}
                labels: {$ref: "#/components/schemas/Names"}
                timeout: {$ref: "#/components/schemas/Duration"}
                lifetime: {$ref: "#/components/schemas/Duration"}
                idle_timeout: {$ref: "#/components/schemas/Duration"}
                memory: {$ref: "#/components/schemas/Size"}
                disk: {$ref: "#/components/schemas/Size"}
                cpus: {type: integer, minimum: 1}
                processes: {type: integer, minimum: 1}
                pcap: {type: string, description: The absolute path of a capture to write.}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: showSandbox
      summary: One sandbox
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: removeSandbox
      summary: End a sandbox, and forget it
      description: Answers once its log is sealed. The log and its snapshots stay.
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/policy:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    put:
      operationId: setPolicy
      summary: Replace the policy
      description: |
        Answers once it is in force, on open connections too. A refusal leaves the old one in force.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                policy: {$ref: "#/components/schemas/Policy"}
                policy_file: {$ref: "#/components/schemas/PolicyFile"}
                secrets: {$ref: "#/components/schemas/Secrets"}
                host_env: {$ref: "#/components/schemas/HostEnvironment"}
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/pause:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: pauseSandbox
      summary: Stop every process of the guest, and its commands' time-outs
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/resume:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: resumeSandbox
      summary: Let a paused guest go on
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/snapshots:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: takeSnapshot
      summary: Store the guest's files and, for a microVM, its memory
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                labels: {$ref: "#/components/schemas/Names"}
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/forks:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    post:
      operationId: forkSandbox
      summary: Start a copy, with the same policy and secrets and a log of its own
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                labels: {$ref: "#/components/schemas/Names"}
                lifetime: {$ref: "#/components/schemas/Duration"}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: listCommands
      summary: The commands that run, and the latest that have ended
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [commands]
                properties:
                  commands: {type: array, items: {$ref: "#/components/schemas/Command"}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      operationId: runCommand
      summary: Run a command
      description: Unless it runs in the background, it is killed when its caller hangs up.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [argv]
              properties:
                argv: {type: array, minItems: 1, items: {type: string}}
                env: {$ref: "#/components/schemas/Names"}
                cwd: {type: string}
                timeout: {$ref: "#/components/schemas/Duration"}
                input: {type: string, contentEncoding: base64, description: All of its input.}
                stdin:
                  type: boolean
                  description: Leaves its input open for `sendInput`, as a terminal's is by default.
                terminal: {$ref: "#/components/schemas/Terminal"}
                merge_errors: {type: boolean, description: As `2>&1` does.}
                background:
                  type: boolean
                  description: Answers at once. The last MiB of its output is kept.
                traceparent:
                  type: string
                  description: The W3C span that it runs under. A malformed one starts a new trace, with a warning.
                tool_call_id: {type: string, maxLength: 256, description: The model's tool call that asked for it.}
      responses:
        "200": {$ref: "#/components/responses/Events"}
        "201": {$ref: "#/components/responses/Command"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}:
    parameters: &command
      - {$ref: "#/components/parameters/sandbox"}
      - {$ref: "#/components/parameters/command"}
    get:
      operationId: showCommand
      summary: One command
      responses:
        "200": {$ref: "#/components/responses/Command"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}/events:
    parameters: *command
    get:
      operationId: followCommand
      summary: The output that was kept, then the rest as it comes
      description: To hang up kills nothing.
      responses:
        "200": {$ref: "#/components/responses/Events"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}/input:
    parameters: *command
    post:
      operationId: sendInput
      summary: Write to a command's input or terminal
      parameters:
        - {name: end, in: query, schema: {type: boolean}, description: Closes the input afterwards.}
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "204": {description: The guest has been sent all of it.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}/signal:
    parameters: *command
    post:
      operationId: signalCommand
      summary: Send a signal. With none, end all that the command started
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                signal: {type: [string, integer], examples: [TERM, 2]}
                group: {type: boolean, default: true, description: To its whole process group.}
      responses:
        "204": {description: It is on its way.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}/resize:
    parameters: *command
    post:
      operationId: resizeTerminal
      summary: Change the size of a command's terminal
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                rows: &rows {type: integer, maximum: 65535, default: 24}
                columns: &columns {type: integer, maximum: 65535, default: 80}
      responses:
        "204": {description: It is on its way.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/commands/{command}/close:
    parameters: *command
    post:
      operationId: closeOutput
      summary: Make the command's next write to a stream fail, as when a pipe's reader has gone
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [stream]
              properties:
                stream: {enum: [stdout, stderr, terminal]}
      responses:
        "204": {description: It is on its way.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/refusals:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: listRefusals
      summary: What the policy has lately refused, and why
      parameters:
        - {name: after, in: query, schema: {type: integer}, description: Only those with a higher `seq`.}
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [refusals, truncated]
                properties:
                  refusals: {type: array, items: {$ref: "#/components/schemas/Refusal"}}
                  truncated: {type: boolean, description: Whether the log has earlier ones.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/files:
    parameters: &path
      - {$ref: "#/components/parameters/sandbox"}
      - {$ref: "#/components/parameters/path"}
    get:
      operationId: readFile
      summary: Read a file
      responses:
        "200":
          description: Its bytes. If reading fails part of the way, the answer lacks its last chunk.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Refused"}
    put:
      operationId: writeFile
      summary: Write a file, and make any folders that are missing
      parameters:
        - {name: mode, in: query, schema: {type: string}, description: In octal.}
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "204": {description: It is written. An upload that is cut changes nothing.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/archive:
    parameters: *path
    get:
      operationId: packFiles
      summary: Read a file or folder as a tar
      responses:
        "200":
          description: |
            Entries begin with the path's last name. The guest wrote this tar: unpack it with care.
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Refused"}
    put:
      operationId: unpackFiles
      summary: Unpack a tar into a folder, which is made if it is missing
      requestBody:
        content: {application/x-tar: {}}
      responses:
        "204": {description: It is unpacked.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/ports:
    parameters: [{$ref: "#/components/parameters/sandbox"}]
    get:
      operationId: listPorts
      summary: The ports that are exposed
      responses:
        "200":
          description: The ports.
          content:
            application/json:
              schema:
                type: object
                required: [ports]
                properties:
                  ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      operationId: exposePort
      summary: Expose a guest's TCP port on the host's loopback
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: {type: integer, minimum: 1, maximum: 65535}
                host_port: {type: integer, maximum: 65535, description: The default is any free one.}
      responses:
        "201":
          description: Every user of the host can connect to it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Port"}
        default: {$ref: "#/components/responses/Refused"}

  /v1/sandboxes/{sandbox}/ports/{port}:
    parameters:
      - {$ref: "#/components/parameters/sandbox"}
      - {name: port, in: path, required: true, schema: {type: integer}, description: The guest's.}
    delete:
      operationId: closePort
      summary: Stop exposing a port
      responses:
        "204": {description: It is closed.}
        default: {$ref: "#/components/responses/Refused"}

  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: The snapshots in the state folder
      responses:
        "200":
          description: The snapshots.
          content:
            application/json:
              schema:
                type: object
                required: [snapshots]
                properties:
                  snapshots:
                    type: array
                    items:
                      oneOf:
                        - {$ref: "#/components/schemas/Snapshot"}
                        - type: object
                          description: One that cannot be read. It can still be removed.
                          required: [id, error]
                          properties:
                            id: {type: string}
                            error: {type: string}
        default: {$ref: "#/components/responses/Refused"}

  /v1/snapshots/{snapshot}:
    parameters:
      - {name: snapshot, in: path, required: true, schema: {type: string}}
    get:
      operationId: showSnapshot
      summary: One snapshot
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: removeSnapshot
      summary: Remove a snapshot. Sandboxes that started from it go on
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Refused"}

components:
  parameters:
    sandbox: {name: sandbox, in: path, required: true, schema: {type: string}}
    command: {name: command, in: path, required: true, schema: {type: integer}}
    path:
      name: path
      in: query
      required: true
      schema: {type: string}
      description: In the guest. A relative one starts at the sandbox's `cwd`.

  responses:
    Sandbox:
      description: The sandbox.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Sandbox"}
    Snapshot:
      description: The snapshot.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Snapshot"}
    Command:
      description: The command.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Command"}
    Events:
      description: One event on each line, from `start` to `end`.
      content:
        application/x-ndjson:
          schema: {$ref: "#/components/schemas/Event"}
    Refused:
      description: |
        The call failed, and `message` says why.

        | status | codes |
        | --- | --- |
        | 400 | `invalid`, `invalid_policy`, `missing_secret` |
        | 403 | `forbidden` |
        | 404 | `not_found` |
        | 405 | `method_not_allowed` |
        | 408 | `timeout` |
        | 409 | `paused`, `busy`, `ended`, `cannot_snapshot`, `in_use` |
        | 413 | `too_large` |
        | 422 | `unavailable`, `no_space`, `copy_failed` |
        | 429 | `too_many` |
        | 500 | `failed` |
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code: {type: string}
                  message: {type: string}

  schemas:
    Duration: {type: string, examples: [250ms, 30s, 1h30m]}
    Size: {type: [string, integer], examples: [512M, 1048576]}
    Time: {type: string, format: date-time}
    Names: {type: object, additionalProperties: {type: string}}
    Policy:
      type: [object, string]
      additionalProperties: true
      description: |
        A policy, or its YAML text: `weir policy schema` describes it. With neither this nor
        `policy_file`, a new sandbox gets the policy that `weir run` would.
    PolicyFile: {type: string, description: The absolute path of a policy.}
    Secrets:
      $ref: "#/components/schemas/Names"
      description: "What the policy's `from: {env: NAME}` reads. It never reads the service's own variables."
    HostEnvironment:
      $ref: "#/components/schemas/Names"
      description: |
        Variables for the policy's sources and for finding registries' URLs, in place of the
        service's. The guest sees none of them.
    Terminal:
      type: object
      properties:
        rows: *rows
        columns: *columns
        stdin: &on_terminal {type: boolean, default: true, description: False leaves it a pipe.}
        stdout: *on_terminal
        stderr: *on_terminal
        modes:
          type: string
          description: >-
            As `stty -g` prints them. With `extproc` the caller does the editing and the echo, and
            the event `modes` says which of them the command wants.

    Sandbox:
      type: object
      required: [id, state, isolation, created, limits, log]
      properties:
        id: {type: string}
        state: {enum: [running, paused, ended]}
        isolation: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        image: {type: string}
        parent: {type: string, description: The sandbox that it was forked from.}
        snapshot: {type: string}
        labels: {$ref: "#/components/schemas/Names"}
        limits:
          type: object
          properties:
            timeout: {$ref: "#/components/schemas/Duration"}
            lifetime: {$ref: "#/components/schemas/Duration"}
            idle_timeout: {$ref: "#/components/schemas/Duration"}
            memory: {type: integer}
            disk: {type: integer}
            cpus: {type: integer}
            processes: {type: integer}
        policy_hash: {type: string}
        log: {type: string, description: The path of its log.}
        warnings:
          type: array
          items: {type: string}
          description: Among them, each limit that this host cannot enforce.
        ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        summary:
          type: object
          additionalProperties: true
          description: As `weir run --summary` writes it.
        cause: {type: string, description: Why it ended.}
        detail: {type: string}

    Snapshot:
      type: object
      required: [id, sandbox, isolation, created, memory, size]
      properties:
        id: {type: string}
        sandbox: {type: string}
        isolation: {type: string}
        created: {$ref: "#/components/schemas/Time"}
        memory: {type: boolean, description: Whether it holds running processes too.}
        size: {type: integer, description: Bytes on disk.}
        image: {type: string}
        labels: {$ref: "#/components/schemas/Names"}

    Command:
      type: object
      required: [id, argv, state, background, started]
      properties:
        id: {type: integer}
        argv: {type: array, items: {type: string}}
        state: {enum: [running, ended]}
        background: {type: boolean}
        started: {$ref: "#/components/schemas/Time"}
        warnings: &command_warnings {type: array, items: {type: string}}
        exit_code: &exit_code {type: integer, description: As a shell gives it.}
        signal: &signal {type: integer}
        cause: &cause {enum: [exit, signal, timeout, memory, processes, disk, abandoned]}
        message: &message {type: string, description: About a limit that it met.}
        duration_us: &duration_us {type: integer}
        refused: &refused
          type: array
          items: {$ref: "#/components/schemas/Refusal"}
          description: What it was refused, up to 100. One with no known owner counts only if it ran alone.
        refused_truncated: &refused_truncated {type: boolean, description: There was more.}
        input_read: &input_read {type: integer, description: The bytes that it took from its pipe.}

    Event:
      oneOf:
        - type: object
          required: [event, command]
          properties:
            event: {const: start}
            command: {type: integer}
            warnings: *command_warnings
        - type: object
          required: [event, stream, data]
          properties:
            event: {const: output}
            stream: {enum: [stdout, stderr, terminal]}
            data: {type: string, contentEncoding: base64}
        - type: object
          description: Output that was not kept.
          required: [event, bytes]
          properties:
            event: {const: omitted}
            bytes: {type: integer}
        - type: object
          description: See `modes` of Terminal. All are true at the start.
          required: [event, lines, echo, signals, newlines]
          properties:
            event: {const: modes}
            lines: {type: boolean}
            echo: {type: boolean}
            signals: {type: boolean}
            newlines: {type: boolean}
        - type: object
          required: [event, cause]
          properties:
            event: {const: end}
            exit_code: *exit_code
            signal: *signal
            cause: *cause
            message: *message
            duration_us: *duration_us
            refused: *refused
            refused_truncated: *refused_truncated
            input_read: *input_read

    Refusal:
      type: object
      description: Its members are those of the record with this `seq` in the sandbox's log.
      required: [seq, time, type, reason]
      properties:
        seq: {type: integer}
        time: {$ref: "#/components/schemas/Time"}
        type: {type: string}
        host: {type: string}
        port: {type: integer}
        method: {type: string}
        path: {type: string}
        purl: {type: string}
        reason: {type: string}
        rule: {type: string}
        detail: {type: string}
        count: {type: integer, description: "Of packets, if there was more than one."}

    Port:
      type: object
      required: [port, host_port, address]
      properties:
        port: {type: integer}
        host_port: {type: integer}
        address: {type: string, examples: ["127.0.0.1:40123"]}
