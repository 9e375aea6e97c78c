/*
 * Records, arranged as a tree of entries. weir has joined them already: this only puts each under
 * what its links name. A guest chooses the tree's depth, so nothing here recurses.
 */

/**
 * @typedef {{id: string, name: string, arguments: string}} ToolCall
 * @typedef {"added" | "changed" | "removed"} Change
 * @typedef {{[change in Change]?: number} &
 *   {paths?: {[change in Change]?: string[]}, truncated?: boolean, shared?: boolean,
 *    incomplete?: boolean}} Files
 * @typedef {"verdict" | "reason" | "detail" | "rule" | "host" | "address" | "protocol" | "scheme" |
 *   "method" | "path" | "query_keys" | "credential" | "initiator" | "purl" | "sha256" | "cause" |
 *   "trace_id" | "tool_call_id" | "user" | "isolation" | "hash" | "text" | "stream" | "output" |
 *   "provider" | "model" | "prompt" | "reply" | "direction" | "action" | "snapshot"} TextField
 * @typedef {"command" | "pid" | "connection" | "request" | "port" | "status" | "exit_code" |
 *   "signal" | "bytes_sent" | "bytes_received" | "length" | "omitted" | "count" | "parent_seq" |
 *   "input_tokens" | "output_tokens" | "duration_us"} NumberField
 * @typedef {{type: string, sandbox: string, seq: number, time: string} &
 *   {[field in TextField]?: string} & {[field in NumberField]?: number} &
 *   {parent?: string | number, argv?: string[], exposed?: string[], claimed?: string[],
 *    labels?: object, files?: Files, tool_calls?: ToolCall[], enforced?: boolean,
 *    partial?: boolean, scrubbed?: boolean, inferred?: boolean, unattributed?: boolean,
 *    ambiguous?: boolean, outer_tool_call_ids?: string[]}} LogRecord
 * @typedef {{record: LogRecord, process?: number, call?: string}} Line `process` is the `seq` of
 *   that record; `call` is "SEQ:INDEX" in an llm record
 */

/** One row of the waterfall: a record, with those that continue it. */
class Entry {
  /** @param {string} kind @param {LogRecord} record @param {Entry} [parent] */
  constructor(kind, record, parent) {
    this.kind = kind;
    this.record = record;
    this.records = [record];
    this.parent = parent;
    /** @type {Entry[]} */
    this.children = [];
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {Entry} */
    this.root = parent?.root ?? this;
    /** @type {Entry | undefined} */
    this.command = kind === "command" ? this : parent?.command;
    /** @type {Entry | undefined} */
    this.process = kind === "process" ? this : parent?.process;
    /** @type {Entry | undefined} */
    this.tool = kind === "tool" ? this : parent?.tool;
    /** What the model asked for, if this is a tool call and weir saw the reply.
     * @type {{call: ToolCall, asker: Entry} | undefined} */
    this.asked = undefined;
    /** What tells a tool call from others: its place in a reply, or else the caller's id. */
    this.callKey = "";
    this.start = this.end = millisecondsOf(record);
    this.isOpen = true;
    this.matches = this.isShown = this.isRefusal = false;
    /** @type {string | undefined} */
    this.searchText = undefined;
    parent?.children.push(this);
  }

  /** @param {string} type */
  find(type) {
    return this.records.find((record) => record.type === type);
  }

  get denial() {
    if (this.kind === "tool") return undefined;
    const denials = this.records.filter((record) => record.verdict === "deny");
    return denials.find((record) => record.enforced !== false) ?? denials[0];
  }

  /** It tells a reader nothing that another row does not. */
  get isRoutine() {
    const { type, protocol, reason } = this.record;
    if (this.denial) return !this.isRefusal;
    if (type === "connect") return protocol === "http" && !reason;
    return ["dns", "seal", "attribution", "connect.end"].includes(type);
  }
}

/** @param {LogRecord} record */
function millisecondsOf({ time }) {
  return Date.parse(`${time.slice(0, 23)}Z`) + Number(time.slice(23, 26)) / 1000;
}

/** @param {LogRecord} record */
const addressOf = (record) => `${record.sandbox}:${record.seq}`;

/** The types that begin a row, and the field by which later records find it.
 * @type {Map<string, "sandbox" | NumberField>} */
const BEGINS = new Map([
  ["sandbox.start", "sandbox"],
  ["command.start", "command"],
  ["request", "request"],
  ["connect", "connection"],
]);

/** @type {Map<string, "sandbox" | NumberField>} */
const CONTINUES = new Map([
  ["sandbox.end", "sandbox"],
  ["command.output", "command"],
  ["command.end", "command"],
  ["response", "request"],
  ["package", "request"],
  ["llm", "request"],
  ["connect.end", "connection"],
]);

/** @param {LogRecord} record */
function kindOf({ type, pid }) {
  if (type === "process" && pid === undefined) return "gap";
  return type === "command.start" ? "command" : type;
}

/** Builds one sandbox's tree. */
class Grower {
  /** @param {Entry[]} entries to add to @param {LogRecord} first */
  constructor(entries, first) {
    this.entries = entries;
    this.root = this.grow("sandbox", first, undefined);
    if (first.type !== "sandbox.start") this.root.records = [];
    /** @type {Map<string, Entry>} */
    this.known = new Map();
    /** @type {Map<Entry, Map<string, Entry>>} */
    this.toolsUnder = new Map();
  }

  /** @param {string} kind @param {LogRecord} record @param {Entry | undefined} parent */
  grow(kind, record, parent) {
    const entry = new Entry(kind, record, parent);
    this.entries.push(entry);
    return entry;
  }

  /** @param {Line} line */
  add({ record, process, call }) {
    if (record === this.root.record && record.type === "sandbox.start") return this.root;
    const continues = CONTINUES.get(record.type),
      begins = BEGINS.get(record.type);
    const earlier =
      continues === "sandbox"
        ? this.root
        : continues && this.known.get(`${continues} ${record[continues]}`);
    if (earlier) {
      earlier.records.push(record);
      earlier.end = Math.max(earlier.end, millisecondsOf(record));
      return earlier;
    }
    const owner =
      this.known.get(`process ${process}`) ??
      this.known.get(`command ${record.command}`) ??
      this.root;
    const kind = kindOf(record);
    const entry = this.grow(kind, record, this.throughToolCall(owner, record, call));
    if (begins && record[begins] !== undefined)
      this.known.set(`${begins} ${record[begins]}`, entry);
    if (kind === "process") this.known.set(`process ${record.seq}`, entry);
    return entry;
  }

  /** A tool call stands between the first record that is linked to it and that record's owner.
   * @param {Entry} owner @param {LogRecord} record @param {string} [place] */
  throughToolCall(owner, record, place) {
    const id = record.tool_call_id;
    const key = place ? callKeyAt(record, place) : id && `given ${id}`;
    if (!key || key === owner.tool?.callKey) return owner;
    const tools = this.toolsUnder.get(owner) ?? new Map();
    if (!tools.has(key)) tools.set(key, this.growToolCall(owner, record, key));
    this.toolsUnder.set(owner, tools);
    return /** @type {Entry} */ (tools.get(key));
  }

  /** @param {Entry} owner @param {LogRecord} first @param {string} key */
  growToolCall(owner, first, key) {
    const { sandbox, seq, time, trace_id, tool_call_id, outer_tool_call_ids, inferred } = first;
    const links = { trace_id, tool_call_id, outer_tool_call_ids, inferred };
    const tool = this.grow("tool", { type: "tool", sandbox, seq, time, ...links }, owner);
    tool.callKey = key;
    return tool;
  }

  /**
   * Gives each tool call what the model asked for. One that led to nothing goes under the reply,
   * but only in a whole log: a filter may have left out what it led to.
   * @param {Entry[]} own this sandbox's entries
   * @param {boolean} isWhole
   */
  nameToolCalls(own, isWhole) {
    const tools = own.filter((entry) => entry.kind === "tool");
    const byKey = new Map(grouped(tools, (tool) => [tool.callKey]).map((g) => [g[0].callKey, g]));
    for (const { entry: asker, record } of recordsWhere(own, (record) => record.tool_calls))
      for (const [index, call] of (record.tool_calls ?? []).entries()) {
        const key = callKeyAt(record, `${record.seq}:${index}`);
        /** @type {Entry[]} */
        const linked = byKey.get(key) ?? [];
        const idle = { ...record, tool_call_id: call.id, inferred: false };
        if (!linked.length && isWhole) linked.push(this.growToolCall(asker, idle, key));
        for (const tool of linked) tool.asked = { call, asker };
      }
  }
}

/** @param {LogRecord} record @param {string} place */
const callKeyAt = (record, place) => `asked ${record.sandbox}:${place}`;

/** @param {Entry} tool */
const idOf = (tool) => tool.record.tool_call_id ?? "";

/** Puts exact bytes in place of U+FFFD. @param {Record<string, unknown>} record */
function restoreBytes(record) {
  for (const [key, value] of Object.entries(record)) {
    if (!key.endsWith("_base64")) continue;
    const field = key.slice(0, -"_base64".length),
      text = exactText(String(value));
    record[field] = Array.isArray(record[field]) ? text.split("\0").slice(0, -1) : text;
  }
}

/** @param {unknown} list @param {(item: any) => boolean} test */
const isListOf = (list, test) => list === undefined || (Array.isArray(list) && list.every(test));

/** @param {unknown} value */
const isText = (value) => typeof value === "string";

const LISTS = ["argv", "exposed", "claimed", "outer_tool_call_ids"];
const STRUCTURED = [...LISTS, "tool_calls", "labels", "files"];

/** So that every other field can be put in a sentence. @param {Record<string, unknown>} record */
function flatten(record) {
  for (const key in record)
    if (typeof record[key] === "object" && !STRUCTURED.includes(key))
      record[key] = JSON.stringify(record[key]);
}

/** A damaged log can hold anything, and the verdict on it must still be drawn.
 * @param {string} line
 * @returns {Line | undefined} */
function readLine(line) {
  try {
    const read = JSON.parse(line),
      { record } = read;
    flatten(record);
    if (line.includes('_base64"')) restoreBytes(record);
    const lists = [
      ...LISTS.map((field) => record[field]),
      ...Object.values(record.files?.paths ?? {}),
    ];
    const isSound =
      isText(record.type) &&
      isText(record.sandbox) &&
      Number.isFinite(millisecondsOf(record)) &&
      lists.every((list) => isListOf(list, isText)) &&
      isListOf(record.tool_calls, (call) => [call.id, call.name, call.arguments].every(isText)) &&
      isListOf(Object.values(record.labels ?? {}), isText);
    return isSound ? read : undefined;
  } catch {
    return undefined;
  }
}

class Model {
  /** Parents come before their children. @type {Entry[]} */
  entries = [];
  /** @type {Entry[]} */
  sandboxes = [];
  /** @type {Map<string, Entry>} */
  byAddress = new Map();
  unreadable = 0;

  /** @param {Iterable<string>} logs each a sandbox's lines @param {boolean} isWhole */
  constructor(logs, isWhole) {
    for (const log of logs) this.addLog(log, isWhole);
    for (const entry of [...this.entries].reverse()) {
      const { parent } = entry;
      if (
        parent &&
        (["sandbox", "tool", "process"].includes(parent.kind) ||
          (parent.kind === "command" && !parent.find("command.end")))
      )
        parent.end = Math.max(parent.end, entry.end);
    }
    this.refusals = refusalsIn(this.entries);
    for (const { entry } of this.refusals) entry.isRefusal = true;
  }

  /** @param {string} log @param {boolean} isWhole */
  addLog(log, isWhole) {
    const first = this.entries.length;
    /** @type {Grower | undefined} */
    let grower;
    for (const line of log.split("\n").filter(Boolean)) {
      const read = readLine(line);
      if (!read) {
        this.unreadable++;
        continue;
      }
      grower ??= new Grower(this.entries, read.record);
      this.byAddress.set(addressOf(read.record), grower.add(read));
    }
    if (!grower) return;
    grower.nameToolCalls(this.entries.slice(first), isWhole);
    this.sandboxes.push(grower.root);
  }
}

/** @typedef {{entry: Entry, record: LogRecord}} Placed */

/** @param {Entry[]} entries @param {(record: LogRecord) => unknown} test @returns {Placed[]} */
function recordsWhere(entries, test) {
  const found = [];
  for (const entry of entries)
    for (const record of entry.records) if (test(record)) found.push({ entry, record });
  return found;
}

/**
 * Each refusal once, though it may have left a lookup, a connection and a request.
 * @param {Entry[]} entries
 * @returns {Placed[]}
 */
function refusalsIn(entries) {
  const all = entries.flatMap((entry) => (entry.denial ? [{ entry, record: entry.denial }] : []));
  const told = new Set();
  for (const {
    entry: { kind, record },
  } of all) {
    if (kind !== "dns") told.add(`${record.sandbox} dns ${record.host}`);
    if (kind === "request") told.add(`${record.sandbox} connect ${record.connection}`);
  }
  return all.filter(({ entry: { kind, record } }) => {
    if (kind === "dns" && record.host === undefined) return true;
    const key = `${record.sandbox} ${kind} ${kind === "dns" ? record.host : record.connection}`;
    const isNew = !told.has(key);
    if (kind === "dns") told.add(key);
    return isNew;
  });
}
