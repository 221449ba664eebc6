import { readlinkSync, realpathSync } from "node:fs"
import { Effect, Schema } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import type { ControlError } from "../../model/errors.ts"
import type { Job } from "../../Job.ts"
import type { JobInfo } from "../../model/Result.ts"
import { AgentSession, Permission, ToolError, type ToolFailure } from "../host.ts"
import { asTerminalInput, describeKeystrokes, type Keystrokes, linesTyped } from "../typing.ts"
import { brief } from "../describe.ts"
import type { Reply } from "../Reply.ts"
import type { ReadPosition } from "../TerminalStates.ts"
import { ToolContext } from "../ToolContext.ts"
import { activityOf, describeActivity } from "./activity.ts"
import { moveIntoWait, wait } from "./conditions.ts"
import { report } from "./report.ts"
import { define, field, findTerminal, Id, Keys, mayOutlastCall, type ToolServices } from "./tool.ts"
import { waitAndReport } from "./wait.ts"

/** The only keys that work on a job without a PTY, and what each does there. */
const onPipes = new Map<string, (job: Job) => Effect.Effect<void, ControlError>>([
  ["Enter", (job) => job.write("\n")],
  ["Ctrl+C", (job) => job.signal("SIGINT")],
  ["Ctrl+D", (job) => job.endInput],
])

/** A line editor would complete at the tabs of such a text, or indent its lines again. Other controls are meant as keys. */
const isBlock = (text: string): boolean => /\t[^\t\r\n]|\n[ \t]/.test(text) && !/[^\P{Cc}\t\r\n]/u.test(text)

/** A line editor draws a paste twice, from the start of the prompt's line. So the next reply has to begin there. */
const showPromptAgain = Effect.fnUntraced(function* (
  job: Job,
  position: ReadPosition,
): Effect.fn.Return<void, ToolFailure> {
  const cursor = Math.max(0, position.shown - 1024)
  const { data } = yield* job.read({ cursor, maxBytes: 1024 })
  position.shown = cursor + data.subarray(0, position.shown - cursor).lastIndexOf(0x0a) + 1
})

/** A paste submits nothing, so its last line ends are pressed. In a full-screen program, a tab may lead to the next field. */
const sendToTerminal = Effect.fnUntraced(function* (
  job: Job,
  position: ReadPosition,
  { text = "", keys = [] }: Keystrokes,
): Effect.fn.Return<void, ToolFailure> {
  const pasted = isBlock(text) && !(yield* job.screen).alternate ? text.replace(/(?<![\r\n])[\r\n]+$/, "") : ""
  if (pasted !== "") yield* Effect.andThen(showPromptAgain(job, position), job.paste(pasted))
  yield* job.press(Array.from(asTerminalInput(text.slice(pasted.length))), keys)
})

const sendToPipe = (job: Job, { text = "", keys = [] }: Keystrokes): Effect.Effect<void, ToolFailure> =>
  Effect.andThen(
    text === "" ? Effect.void : job.write(text),
    Effect.forEach(keys, (key) => onPipes.get(key)?.(job) ?? Effect.void, { discard: true }),
  )

/** Where a typed command would run: the leader may have changed directory, which only Linux reveals. */
const directoryOf = ({ pid, cwd }: JobInfo): string | undefined =>
  attempt(() => realpathSync(process.platform === "linux" ? readlinkSync(`/proc/${pid}/cwd`) : cwd))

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
      duration: "10 seconds",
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
  description: () => "Type into a terminal, and return its new output. A \\n submits the text.",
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
