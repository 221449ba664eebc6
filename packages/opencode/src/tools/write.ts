import { readlinkSync, realpathSync } from "node:fs"
import { join, relative } from "node:path"
import { Effect, Result, Schema } from "effect"
import type { ControlError, Job, JobInfo } from "effect-custody"
import { type Keystrokes, onTerminal } from "../permission/typing.ts"
import { ToolError } from "../ToolError.ts"
import { glimpse, wait, waitAndReport } from "./report.ts"
import { define, field, find, Id, keys } from "./tool.ts"

/** What the keys that mean something without a terminal do on pipes. */
const onPipes = new Map<string, (job: Job) => Effect.Effect<void, ControlError>>([
  ["Enter", (job) => job.write("\n")],
  ["Ctrl+C", (job) => job.signal("SIGINT")],
  ["Ctrl+D", (job) => job.endInput],
])

const send = (job: Job, pty: boolean, { text = "", keys = [] }: Keystrokes): Effect.Effect<void, ControlError> =>
  pty
    ? job.press(Array.from(onTerminal(text)), keys)
    : Effect.andThen(
        text === "" ? Effect.void : job.write(text),
        Effect.forEach(keys, (key) => onPipes.get(key)?.(job) ?? Effect.void, { discard: true }),
      )

/** Where a typed command would run: the leader may have changed directory. Only Linux tells. */
const directoryOf = ({ pid, cwd }: JobInfo, fallback: string): string =>
  Result.getOrElse(
    Result.try(() => {
      const now = process.platform === "linux" ? realpathSync(readlinkSync(`/proc/${pid}/cwd`)) : realpathSync(cwd)
      // The host compares paths as they are spelt, so a project behind a link must keep its spelling.
      const path = relative(realpathSync(fallback), now)
      return path.startsWith("..") ? now : join(fallback, path)
    }),
    () => fallback,
  )

export const terminalWrite = define({
  name: "terminal_write",
  description: "Type into a running terminal and return its new output. End the text with \\n to submit it.",
  input: Schema.Struct({ id: Id, text: field(Schema.String, "Text to type"), keys, wait }),
  handle: Effect.fnUntraced(function* ({ id, wait, ...keystrokes }, context) {
    const job = yield* find(id, context)
    const info = yield* job.info
    const { text = "", keys = [] } = keystrokes
    const refuse = (message: string): ToolError => new ToolError({ message: `Nothing was sent. ${message}` })
    if (text === "" && keys.length === 0) return yield* refuse("Give text or keys.")
    if (info.status !== "running") return yield* refuse(`${info.id} has ended. terminal_read has its output.`)
    if (!info.pty && !keys.every((key) => onPipes.has(key))) {
      return yield* refuse("Without pty: true, the only keys are Enter, Ctrl+C and Ctrl+D.")
    }

    const place = context.cursors.of(info)
    yield* Effect.gen(function* () {
      const keyboard = { typed: place.typed, pty: info.pty, cwd: directoryOf(info, context.host.location.directory) }
      const typed = yield* context.gate.input(keyboard, keystrokes, context.call)
      // If the write is cut short, any part of it may have arrived.
      place.typed = { ...place.typed, certain: false }
      place.sought = (yield* job.info).cursor
      yield* Effect.timeoutOrElse(send(job, info.pty, keystrokes), {
        duration: "10 seconds",
        orElse: () => new ToolError({ message: `${info.id} is not reading its input. Part of it may have arrived.` }),
      })
      place.typed = typed
    }).pipe(place.keyboard.withPermits(1))
    return yield* wait === undefined ? glimpse(job, context, "") : waitAndReport(job, context, wait)
  }),
})
