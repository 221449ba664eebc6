import { Effect, Schema } from "../../effect.ts"
import { Permission } from "../host.ts"
import { ToolContext } from "../ToolContext.ts"
import { conditions, moveIntoWait, moveOutOfWait, wait } from "./conditions.ts"
import { endingAdvice, report, reportFirstSecond } from "./report.ts"
import { startTerminal } from "./start.ts"
import { define, field, findTerminal, Id } from "./tool.ts"
import { waitAndReport } from "./wait.ts"

export const terminalStart = define({
  name: "terminal_start",
  description:
    "Start a long-running or interactive shell command (server, watcher, build, REPL) and return its id. " +
    "You are told of its ending, so never poll.",
  input: Schema.Struct({
    command: Schema.String.annotate({ description: "Without a trailing &" }),
    workdir: Schema.optionalKey(Schema.String),
    name: field(Schema.String.check(Schema.isPattern(/^[\w.:-]{1,64}$/)), "Usable in place of the id"),
    pty: field(Schema.Boolean, "Run on a real terminal, for prompts, REPLs and full-screen programs"),
    wait,
  }),
  normalizeInput: moveIntoWait("text", "port", "url", "prompt", "quiet", "timeout", "background"),
  handle: Effect.fnUntraced(function* ({ command, workdir, name, pty, wait }) {
    const launch = yield* (yield* Permission).command({ command, workdir, background: true })
    const job = yield* startTerminal(launch, { name, pty: pty === true && { cols: 120, rows: 40 } })
    const advice = `${endingAdvice(yield* ToolContext)} To wait for text, a port or a prompt, use terminal_wait.`
    return yield* wait === undefined ? reportFirstSecond(job, advice) : waitAndReport(job, wait)
  }),
})

export const terminalWait = define({
  name: "terminal_wait",
  onlyReads: true,
  description:
    "Wait until a terminal ends or the first given condition holds, and return its new output. Use this, not sleep.",
  input: Schema.Struct({ id: Id, ...conditions }),
  normalizeInput: moveOutOfWait,
  handle: Effect.fnUntraced(function* ({ id, ...wanted }) {
    const job = yield* findTerminal(id)
    return yield* waitAndReport(job, wanted, (yield* job.info).cursor)
  }),
})

export const terminalStop = define({
  name: "terminal_stop",
  description: "Stop a terminal and every process that it started, and return its new output.",
  input: Schema.Struct({ id: Id }),
  handle: Effect.fnUntraced(function* ({ id }) {
    const job = yield* findTerminal(id)
    yield* job.stop()
    return yield* report(job)
  }),
})
