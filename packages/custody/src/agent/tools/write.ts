import { realpathSync } from "node:fs"
import { Effect, Schema } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import type { Job } from "../../Job.ts"
import type { JobInfo } from "../../model/Result.ts"
import { AgentSession, Permission, ToolError, type ToolFailure } from "../host.ts"
import { describeKeystrokes, type Keystrokes, linesTyped } from "../typing.ts"
import { brief } from "../describe.ts"
import type { Reply } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"
import { activityOf, describeActivity } from "./activity.ts"
import { moveIntoWait, wait } from "./conditions.ts"
import { report } from "./report.ts"
import { onPipes, sendToPipe, sendToTerminal } from "./send.ts"
import { define, field, findTerminal, Id, Keys, mayOutlastCall, type ToolServices } from "./tool.ts"
import { waitAndReport } from "./wait.ts"

/** Where a typed command would run: the leader may have changed directory, which only Linux reveals. */
const directoryOf = ({ pid, cwd }: JobInfo): string | undefined =>
  attempt(() => realpathSync(process.platform === "linux" ? `/proc/${pid}/cwd` : cwd))

const refuse = (message: string): ToolError => new ToolError({ message: `Nothing was sent. ${message}` })

const type = Effect.fnUntraced(function* (
  job: Job,
  keystrokes: Keystrokes,
): Effect.fn.Return<void, ToolFailure, ToolServices> {
  const { states, controls } = yield* ToolContext
  const permission = yield* Permission
  const info = yield* job.info
  const terminal = states.of(info)
  const position = states.positionOf(info, (yield* AgentSession).id)
  yield* Effect.gen(function* () {
    const before = terminal.typed
    const { lines, certain, after } = linesTyped(before, keystrokes, info.pty)
    const { understood, trusted } = yield* permission.input({
      shown: describeKeystrokes(before, keystrokes),
      lines,
      certain,
      cwd: directoryOf(info),
      program: brief(info.command),
      terminal: info.id,
      trusted: position.trusted,
    })
    position.trusted = trusted
    if (terminal.typed !== before) return yield* refuse("The user typed there meanwhile. Read it, and try again.")
    // The user would otherwise answer some other prompt than the one that they were shown.
    yield* controls.withdraw(info.id)
    // If the write is cut short, any part of it may have arrived.
    const unsure = (terminal.typed = { ...before, certain: false })
    position.searchFrom = (yield* job.info).cursor
    yield* Effect.timeoutOrElse(info.pty ? sendToTerminal(job, position, keystrokes) : sendToPipe(job, keystrokes), {
      duration: "20 seconds",
      orElse: () => new ToolError({ message: `${info.id} is not reading its input. Part of it may have arrived.` }),
    })
    terminal.typed = { line: after.line, certain: after.certain && understood && terminal.typed === unsure }
  }).pipe(terminal.inputLock.withPermits(1))
})

const askUser = Effect.fnUntraced(function* (
  job: Job,
  message: string,
): Effect.fn.Return<Reply, ToolFailure, ToolServices> {
  const { states, controls, settings } = yield* ToolContext
  const { id: session } = yield* AgentSession
  if (!settings.asks) return yield* refuse("The user has no way to type into a terminal here.")
  yield* mayOutlastCall
  if (states.of(yield* job.info).typed.line !== "") {
    return yield* refuse("The user's answer would join the line that you left unfinished. End that line first.")
  }
  yield* controls.ask({ job, session, message: brief(message) })
  // A terminal's ending withdraws its request. If the terminal ended before the request was opened, that must be done
  // here.
  if ((yield* job.info).status !== "running") return yield* Effect.andThen(controls.withdraw(job.id), report(job))
  return yield* report(job, "The user is asked, and you will be notified when they have answered. Tell them, and wait.")
})

const afterInput = {
  busy: "It is busy: use terminal_wait for its prompt or a text.",
  reading: "It reads its input, but shows no prompt.",
  unknown: "",
}

export const terminalWrite = define({
  name: "terminal_write",
  description: () => "Type into a terminal, and return its new output. A \\n submits; a \\t is text.",
  input: Schema.Struct({
    id: Id,
    text: Schema.optionalKey(Schema.String),
    keys: field(Keys, "Pressed after the text: Enter, Tab, Escape, Up, Ctrl+C, …"),
    ask: field(Schema.String, "Instead, have the user answer the prompt, unseen by you (passwords): say what you need"),
    wait,
  }),
  normalizeInput: moveIntoWait("port", "url", "prompt", "quiet", "timeout", "background"),
  handle: Effect.fnUntraced(function* ({ id, text = "", keys = [], ask = "", wait }) {
    const job = yield* findTerminal(id)
    const info = yield* job.info
    const types = text !== "" || keys.length > 0
    if (types === (ask !== "")) return yield* refuse(types ? "Give ask by itself." : "Give text or keys.")
    if (info.status !== "running") return yield* refuse(`${info.id} has ended. terminal_read has its output.`)
    if (!types) return yield* askUser(job, ask)
    if (!info.pty && !keys.every((key) => onPipes.has(key))) {
      return yield* refuse("Without pty: true, the only keys are Enter, Ctrl+C and Ctrl+D.")
    }
    yield* type(job, { text, keys })
    if (wait !== undefined) return yield* waitAndReport(job, wait)
    return yield* report(job, yield* describeActivity(job, yield* activityOf(job, 1200), afterInput))
  }),
})
