import { Effect, Option, Stream } from "../effect.ts"
import { Command, Flag } from "effect/cli"
import { describeEnding } from "../model/Result.ts"
import type { HostedJob } from "../remote/viewing.ts"
import { statusForSignal } from "../model/signals.ts"
import { Drawing } from "./attaching/Drawing.ts"
import { forwardKeys, type Keyboard } from "./attaching/keys.ts"
import { parseLeaveKey } from "./attaching/leaveKey.ts"
import { exitWith } from "./exit.ts"
import { Failure, findJob, jobId, refuseFeedback, reporting, warnOf } from "./findJob.ts"
import { text, toggle } from "./flags.ts"
import { hostSize, rawMode, signals } from "./hostStreams.ts"
import { escapeControls } from "./escape.ts"

const flags = {
  id: jobId,
  readOnly: toggle("read-only", "Only watch: send no keys, and leave the job its size"),
  leaveKey: text("leave-key", "KEY", "The key that leaves the job running (default: ctrl+\\)").pipe(
    Flag.withDefault("ctrl+\\"),
    Flag.filterMap(
      (text) => Option.fromUndefinedOr(parseLeaveKey(text)),
      () => "ctrl+ and then \\, ] or a letter other than h, i, j and m",
    ),
  ),
}

/** The terminal keeps its title on a stack. */
const saveTitle = "\x1b[22;0t"
const restoreTitle = "\x1b[23;0t"

/** The job's screen hides the line that names the leave key, so the person first gets this long to read it. */
const hintShownFor = "700 millis"

const write = (text: string): void => void (text === "" || process.stdout.write(text))

/** Gives "ended" if the job has, and "left" if the person has. On pipes, the person's terminal edits each line first. */
const converse = (job: HostedJob, keyboard: Keyboard, show: (bytes: Uint8Array) => void) => {
  const output = job.host.rpc.attach({ id: job.row.id, size: hostSize(), readOnly: keyboard.readOnly })
  const shown = Stream.runForEach(output, (bytes) => Effect.sync(() => show(bytes)))
  return Effect.raceFirst(Effect.as(shown, "ended" as const), Effect.as(forwardKeys(job, keyboard), "left" as const))
}

const onTerminal = Effect.fnUntraced(function* (job: HostedJob, keyboard: Keyboard) {
  const { host, row } = job
  const drawing = new Drawing()
  yield* rawMode
  yield* Effect.acquireRelease(
    Effect.sync(() => write(saveTitle)),
    () => Effect.sync(() => write(drawing.restore(hostSize().cols) + restoreTitle)),
  )
  yield* Effect.sleep(hintShownFor)
  // What is on the screen goes into the scrollback, before the job's screen takes its place.
  write("\n".repeat(hostSize().rows - 1))
  const resize = Effect.suspend(() => host.rpc.resize({ id: row.id, size: hostSize() }))
  // Node's own listener, which is the older, has read the new size by the time that this one runs.
  const resizing = Stream.runForEach(signals(["SIGWINCH"]), () => Effect.ignore(resize))
  yield* Effect.forkScoped(resizing, { startImmediately: true })
  return yield* converse(job, keyboard, (bytes) => write(drawing.filter(bytes)))
})

const handler = Effect.fnUntraced(function* ({ id, readOnly, leaveKey }: Command.Command.Config.Infer<typeof flags>) {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    return yield* new Failure({ status: 2, message: "attach needs a terminal as its stdin and stdout. Try logs -f." })
  }
  const job = yield* findJob(id)
  const { host, row } = job
  if (row.status !== "running") {
    return yield* new Failure({ status: 1, message: `${row.id} ${describeEnding(row)}. Try logs.` })
  }
  yield* refuseFeedback(job)
  yield* warnOf([
    row.pty ? `Attached to ${row.id}. ${leaveKey.name} leaves.` : `${row.id} runs on pipes. Ctrl+C or Ctrl+D leaves.`,
  ])
  // A terminal that has hung up fails whatever is asked of it.
  process.stdin.on("error", () => {})

  const refusals = new Set<string>()
  const onRefused = (message: string): void => {
    if (!row.pty) return console.error(`custody: ${escapeControls(message)}`)
    // A message would spoil the job's screen, so it waits until that has gone.
    write("\x07")
    refusals.add(`Some keys were not sent. ${message}`)
  }
  const signaled = Stream.runHead(signals(["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]))
  const ending = yield* Effect.raceFirst(
    Effect.map(signaled, Option.getOrThrow),
    Effect.scoped(
      row.pty
        ? onTerminal(job, { readOnly, leaveKey, onRefused })
        : converse(job, { readOnly, onRefused }, (text) => void process.stdout.write(text)),
    ),
  ).pipe(Effect.ensuring(Effect.suspend(() => warnOf([...refusals]))))

  if (ending === "ended") {
    const info = yield* host.rpc.wait({ id: row.id })
    return yield* warnOf([`${row.id} ${describeEnding(info)}.`])
  }
  if (ending === "left" || (ending === "SIGINT" && !row.pty)) return yield* warnOf([`Left ${row.id} running.`])
  yield* exitWith(statusForSignal(ending))
})

export const attach = Command.make("attach", flags, (options) => reporting(handler(options))).pipe(
  Command.withDescription("Show a job's terminal in this one, and type into it. Leaving does not stop the job."),
  Command.withShortDescription("Use the terminal of a job of another process"),
)
