// The operations of a job that send it something.
import { Deferred, Effect, Redacted, Schema } from "effect"
import { Dimension } from "../../model/options.ts"
import * as Is from "../../model/validate.ts"
import { isSignal } from "../../common/signals.ts"
import { JobEnded, Refused } from "../../model/errors.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Screen } from "../../model/Screen.ts"
import type { Entry, Live } from "../Entry.ts"
import type { Job } from "../../client/Job.ts"
import { encodeKey, keyNames } from "../../model/keys.ts"
import { failedSignal } from "../manager/stopTree.ts"

const validSignal = Is.validator("signal", Is.expecting('a name such as "SIGINT"', isSignal))
const validTarget = Is.validator("options", Is.optionsOf({ to: Schema.Literals(["leader", "group", "tree"]) }))
const validInput = Is.validator(
  "input",
  Schema.Union([Schema.String, Schema.Uint8Array, Schema.Redacted(Schema.String)]),
)
const validText = Is.validator("text", Schema.String)
const validKeys = Is.validator("keys", Schema.Array(Schema.String))
const validSize = Is.validator("size", Schema.Struct({ cols: Dimension, rows: Dimension }))
const validTimeout = Is.validator("timeout", Schema.UndefinedOr(Is.AnyDuration))

export const withEmulator = <A>(
  { output }: Live,
  f: (emulator: Emulator) => Effect.Effect<A>,
): Effect.Effect<A, Refused> =>
  output.screen?.use(f) ??
  Effect.failSync(
    () => new Refused({ reason: "NotATerminal", message: "The job runs on pipes. Start it with pty: true." }),
  )

const screenOf = (live: Live): Effect.Effect<Screen, Refused> =>
  withEmulator(live, ({ screen }) => Effect.sync(() => redactScreen(screen(), live.output.feed.secrets)))

type Controls = Pick<Job, "signal" | "setTimeout" | "write" | "paste" | "endInput" | "press" | "resize" | "screen">

export const controls = (entry: Entry, live: Live): Controls => {
  const { tree, input, output } = live
  const running = Effect.suspend(() =>
    entry.isLeaderGone
      ? Effect.fail(new JobEnded({ id: entry.id, message: `Job ${entry.id} has ended.` }))
      : Effect.void,
  )
  const whileRunning = <E>(effect: Effect.Effect<void, E>): Effect.Effect<void, E | JobEnded> =>
    // Leftovers can hold the input open, and never read it, long after the job.
    Effect.andThen(
      running,
      Effect.raceFirst(
        Effect.tapError(effect, () => running),
        Effect.andThen(Deferred.await(entry.ended), running),
      ),
    )
  const send = (data: string | Uint8Array): Effect.Effect<void, JobEnded | Refused> =>
    whileRunning(input.write(typeof data === "string" ? Buffer.from(data) : data))
  const modes = withEmulator(live, ({ terminal }) => Effect.succeed(terminal.modes))

  return {
    signal: Effect.fnUntraced(function* (signal, options = {}) {
      yield* Effect.all([validSignal(signal), validTarget(options), running])
      const { failures } = yield* tree.signal(signal, options.to ?? "group")
      const messages = failures.map((failure) => failedSignal(signal, failure))
      messages.forEach(entry.report)
      if (messages.length > 0) return yield* new Refused({ reason: "SignalFailed", message: messages.join(" ") })
    }),
    setTimeout: Effect.fnUntraced(function* (timeout) {
      yield* Effect.all([validTimeout(timeout), running])
      entry.deadline = entry.now() + Is.toMillis(timeout ?? Infinity)
      entry.changed.fire()
    }),
    write: Effect.fnUntraced(function* (data) {
      yield* validInput(data)
      if (!Redacted.isRedacted(data)) return yield* send(data)
      output.feed.addSecret(Redacted.value(data).replace(/[\r\n]+$/, ""))
      yield* send(Redacted.value(data))
    }),
    paste: Effect.fnUntraced(function* (text) {
      yield* validText(text)
      if (tree.terminal === undefined) return yield* send(text)
      const typed = text.replace(/\r?\n/g, "\r")
      // An escape inside could end the paste early, and have the rest taken for typing.
      yield* send((yield* modes).bracketedPasteMode ? `\x1b[200~${typed.replaceAll("\x1b", "\u241b")}\x1b[201~` : typed)
    }),
    endInput: whileRunning(input.end),
    press: Effect.fnUntraced(function* (...given) {
      const keys = yield* validKeys(given.flat())
      const unknown = keys.findIndex((key) => encodeKey(key, false) === undefined)
      if (unknown >= 0) return yield* Is.invalid(`keys.${unknown}`, `expected ${keyNames}`)
      const { applicationCursorKeysMode } = yield* modes
      yield* send(keys.map((key) => encodeKey(key, applicationCursorKeysMode)).join(""))
    }),
    resize: Effect.fnUntraced(function* (size) {
      yield* Effect.all([validSize(size), running])
      output.touch()
      yield* withEmulator(live, ({ terminal }) =>
        Effect.uninterruptible(
          Effect.suspend(() => {
            terminal.resize(size.cols, size.rows)
            output.touch()
            return tree.terminal?.resize(size) ?? Effect.void
          }),
        ),
      )
    }),
    screen: screenOf(live),
  }
}
