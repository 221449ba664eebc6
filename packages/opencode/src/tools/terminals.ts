import { Duration, Effect, Schema } from "effect"
import type { Search, TerminalInfo } from "effect-custody"
import { between } from "../options.ts"
import { brief, labelOf, stateOf } from "../wording.ts"
import { conditions, glimpse, report, reportWith, wait, waitAndReport } from "./report.ts"
import { startTerminal } from "./start.ts"
import { define, field, find, Id } from "./tool.ts"

export const terminalStart = define({
  name: "terminal_start",
  description:
    "Start a long-running or interactive shell command (server, watcher, build, REPL) and return its id. " +
    "You are notified when it ends, so never poll.",
  input: Schema.Struct({
    command: Schema.String.annotate({ description: "Shell command, without a trailing &" }),
    workdir: field(Schema.String, "Working directory"),
    name: field(Schema.String.check(Schema.isPattern(/^[\w.:-]{1,64}$/)), "A short name, usable in place of the id"),
    pty: field(Schema.Boolean, "Run on a real terminal, for prompts, REPLs and full-screen programs"),
    wait,
  }),
  handle: Effect.fnUntraced(function* ({ command, workdir, name, pty, wait }, context) {
    const approved = yield* context.gate.command({ command, workdir, background: true }, context.call)
    const job = yield* startTerminal(approved, { name, pty: pty === true && { cols: 120, rows: 40 } }, context)
    return yield* wait === undefined
      ? glimpse(
          job,
          context,
          "You will be notified when it ends. To wait for text, a port or a prompt, use terminal_wait.",
        )
      : waitAndReport(job, context, wait)
  }),
})

const matchesOf = ({ matches, more }: Search): string =>
  matches.length === 0
    ? "No line matches."
    : [more ? `First ${matches.length} matching lines:` : "Matching lines:", ...matches.map(({ text }) => text)].join(
        "\n",
      )

export const terminalRead = define({
  name: "terminal_read",
  description:
    "Read a terminal's output since you last saw it, without waiting. Or look back, with one of the options.",
  input: Schema.Struct({
    id: Id,
    search: field(Schema.NonEmptyString, "All lines that hold this literal text"),
    tail: field(between(1, 2000), "The last lines"),
    screen: field(Schema.Boolean, "The current screen of a pty terminal"),
  }),
  handle: Effect.fnUntraced(function* ({ id, search, tail, screen }, context) {
    const job = yield* find(id, context)
    const info = yield* job.info
    const parts = [
      ...(search === undefined ? [] : [matchesOf(yield* job.search(search))]),
      ...(tail === undefined ? [] : [`Last lines:\n${(yield* job.tail(tail)).text}`]),
      ...(screen === true ? [`Screen:\n${(yield* job.screen).text}`] : []),
    ]
    if (parts.length > 0) {
      // With no word on truncation, the host cuts an overlong result itself.
      const { content } = yield* reportWith(job, context, { info, body: parts.join("\n") })
      return { content }
    }
    const result = yield* report(job, context)
    const place = context.cursors.of(info)
    place.sought = place.shown
    return result
  }),
})

export const terminalWait = define({
  name: "terminal_wait",
  description:
    "Wait until a terminal ends or the first given condition holds, and return its new output. Use this, not sleep.",
  input: Schema.Struct({ id: Id, ...conditions }),
  handle: ({ id, ...wanted }, context) =>
    Effect.flatMap(find(id, context), (job) => waitAndReport(job, context, wanted)),
})

const rowOf = (info: TerminalInfo, unread: number): string => {
  const facts = [
    `${Math.round(Duration.toSeconds(info.duration))} s`,
    info.pty && "pty",
    (info.ports?.length ?? 0) > 0 && `port ${info.ports?.join(" ")}`,
    unread > 0 && `${unread} bytes unread`,
  ]
  return `${labelOf(info)} ${stateOf(info)} [${facts.filter(Boolean).join(", ")}]: ${brief(info.command)}`
}

/** How many ended terminals a list shows. */
const recent = 10

export const terminalList = define({
  name: "terminal_list",
  description: "List this session's running and recently ended terminals, with their ports.",
  input: Schema.Struct({ all: field(Schema.Boolean, `Show more than the last ${recent} that ended`) }),
  handle: Effect.fnUntraced(function* ({ all }, { terminals, cursors, call }) {
    const listed = yield* terminals.list({ owner: call.sessionID })
    const old = all === true ? [] : listed.filter(({ status }) => status !== "running").slice(0, -recent)
    const rows = listed
      .filter((info) => !old.includes(info))
      .map((info) => rowOf(info, info.cursor - cursors.of(info).shown))
    return { content: rows.join("\n") || "No terminals. Start one with terminal_start." }
  }),
})

export const terminalStop = define({
  name: "terminal_stop",
  description: "Stop a terminal and every process that it started, and return its last new output.",
  input: Schema.Struct({ id: Id }),
  handle: Effect.fnUntraced(function* ({ id }, context) {
    const job = yield* find(id, context)
    yield* job.stop()
    return yield* report(job, context)
  }),
})
