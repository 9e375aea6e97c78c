/* An entry in words: what it is, how it ended, and what lies behind it. */

/** @type {Change[]} */
const CHANGES = ["added", "changed", "removed"];

/** @param {LogRecord} record */
function placeText({ host, address, port, scheme }) {
  const name = String(host ?? address ?? "");
  const isUsual = !port || port === (scheme === "http" ? 80 : scheme === "https" ? 443 : 0);
  return (name.includes(":") ? `[${name}]` : name) + (isUsual ? "" : `:${port}`);
}

/** @param {...(string | number | false | undefined)} words */
const phrase = (...words) => words.filter(Boolean).join(" ");

/** @type {Map<string, (record: LogRecord, entry: Entry) => string>} */
const TITLES = new Map(
  Object.entries(
    /** @satisfies {Record<string, (record: LogRecord, entry: Entry) => string>} */ ({
      sandbox: (r) => r.sandbox,
      tool: (r, { asked }) => phrase(r.tool_call_id, asked?.call.name, asked?.call.arguments),
      command: (r) => shellWords(r.argv ?? []),
      process: (r) => shellWords(r.argv ?? []),
      request: (r) =>
        phrase(
          r.method,
          (r.scheme ? `${r.scheme}://` : "") +
            placeText(r) +
            (r.path ?? "") +
            (r.query_keys ? `?${r.query_keys}` : ""),
        ),
      connect: (r) => phrase(r.protocol, "connection to", placeText(r)),
      packet: (r) => phrase(r.protocol, "packet to", placeText(r), r.count && `× ${r.count}`),
      dns: (r) => (r.count ? counted(r.count, "lookup") : phrase("lookup of", r.host)),
      gap: (r) => phrase(r.omitted, "processes not recorded:", r.reason),
      policy: (r) => phrase(r.hash),
      attribution: (r) => phrase("of connection", r.connection),
    }),
  ),
);

/** @param {Entry} entry */
function titleOf(entry) {
  const r = entry.record;
  return (
    TITLES.get(entry.kind)?.(r, entry) ??
    phrase(
      r.direction,
      r.action,
      r.credential,
      r.model,
      r.purl ?? placeText(r),
      r.path,
      r.snapshot,
      r.cause,
    )
  );
}

/** @param {Entry} entry */
function labelOf(entry) {
  if (entry.kind === "tool") return "tool call";
  if (entry.kind === "sandbox") return entry.record.parent ? "fork" : "sandbox";
  return entry.find("llm") ? "model" : entry.kind;
}

/** @param {LogRecord} denial */
const denialMark = (denial) =>
  denial.enforced === false ? mark("observed", "let through") : mark("refused");

/** How far the host vouches for it. @param {Entry} entry @returns {Part[]} */
function standingOf({ kind, record }) {
  return [
    kind === "process" && mark("claimed"),
    kind === "tool" && record.inferred && mark("inferred"),
    kind === "process" && record.partial && mark("fault", "arguments cut"),
    kind === "process" && record.ambiguous && mark("inferred", "several calls fit"),
    record.unattributed && mark("unattributed"),
    record.initiator === "weir" && mark("plain", "by weir"),
  ];
}

/** @param {LogRecord | undefined} end @returns {Part[]} */
function commandOutcome(end) {
  if (!end) return [mark("plain", "no end")];
  const changes = CHANGES.reduce((sum, change) => sum + (end.files?.[change] ?? 0), 0);
  const status = end.signal ? `signal ${end.signal}` : `exit ${end.exit_code}`;
  return [
    changes > 0 && mark("claimed", counted(changes, "file")),
    end.cause && end.cause !== "exit" && mark("fault", end.cause),
    (end.signal ?? end.exit_code) !== undefined &&
      mark(end.exit_code === 0 ? "claimed" : "claimed fault", status),
  ];
}

/** @param {Entry} entry @returns {Part[]} */
function outcomeOf(entry) {
  const { denial, record } = entry,
    response = entry.find("response");
  if (entry.kind === "command") return commandOutcome(entry.find("command.end"));
  if (entry.kind === "tool") return [!entry.children.length && mark("plain", "no process linked")];
  if (entry.kind === "sandbox") return [faint(record.isolation)];
  const fault = !denial && (response ?? entry.find("connect.end"))?.reason;
  return [
    entry.kind === "request" && record.credential && mark("credential"),
    entry.find("package") && mark("package"),
    denial && denialMark(denial),
    fault && mark("fault", fault),
    response?.status !== undefined && faint(String(response.status)),
  ];
}

/** @param {LogRecord} record @param {...Part} parts */
const recordLink = (record, ...parts) => link("record", addressOf(record), ...parts);

/** @param {Entry} entry */
const entryLink = (entry) =>
  entry.kind === "tool"
    ? link("tool-call", idOf(entry), quoted(phrase(idOf(entry), entry.asked?.call.name)))
    : recordLink(entry.record, quoted(titleOf(entry)));

/** @param {[string, ...Part[]][]} facts each a name and its value; those with none are left out */
function factList(facts) {
  const list = element("dl", "");
  for (const [name, ...value] of facts)
    if (value[0]) list.append(element("dt", "", name), element("dd", "", ...value));
  return list;
}

/** The tool call, command and process behind an entry. @param {Entry} entry */
function originOf(entry) {
  const { tool, command, process } = entry.parent ?? entry;
  const isOwn = entry.record.initiator === "weir";
  return factList([
    ["tool call", tool && entryLink(tool), tool?.record.inferred && mark("inferred")],
    ["asked for", quoted(tool?.asked?.call.arguments)],
    ["tool call", entry.record.ambiguous && mark("inferred", "several calls fit")],
    [
      "command",
      command && entryLink(command),
      !process && entry.kind !== "process" && mark("claimed"),
    ],
    ["process", process && entryLink(process), mark("claimed")],
    ["owner", entry.record.unattributed ? mark("unattributed") : isOwn && "weir itself"],
  ]);
}
