// The operations that send a job something.
import { Effect } from "effect"
import type { SignalOptions } from "../../model/controls.ts"
import { JobEnded, Refused } from "../../model/errors.ts"
import { encodeKey } from "../../model/keys.ts"
import type { TerminalSize } from "../../model/options.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import type { Entry, Live } from "../Entry.ts"
import { failedSignal } from "../manager/stopTree.ts"
import { withEmulator } from "./reads.ts"

type Sent = Effect.Effect<void, JobEnded | Refused>

const running = ({ id, progress }: Entry): Effect.Effect<void, JobEnded> =>
  Effect.suspend(() =>
    progress.isLeaderGone ? Effect.fail(new JobEnded({ id, message: `Job ${id} has ended.` })) : Effect.void,
  )

/** Leftovers can hold the input open, and never read it, long after the job. */
const whileRunning = (entry: Entry, send: Effect.Effect<void, Refused>): Sent =>
  Effect.andThen(
    running(entry),
    Effect.raceFirst(
      Effect.tapError(send, () => running(entry)),
      Effect.andThen(entry.progress.result, running(entry)),
    ),
  )

const modesOf = (live: Live): Effect.Effect<Emulator["terminal"]["modes"], Refused> =>
  withEmulator(live, ({ terminal }) => Effect.succeed(terminal.modes))

export const signal = Effect.fnUntraced(function* (
  entry: Entry,
  { tree }: Live,
  name: NodeJS.Signals,
  { to = "group" }: SignalOptions,
): Effect.fn.Return<void, JobEnded | Refused> {
  yield* running(entry)
  const messages = (yield* tree.signal(name, to)).failures.map((failure) => failedSignal(name, failure))
  messages.forEach(entry.report)
  if (messages.length > 0) return yield* new Refused({ reason: "SignalFailed", message: messages.join(" ") })
})

export const setTimeout = (entry: Entry, _: Live, millis: number): Effect.Effect<void, JobEnded> =>
  Effect.map(running(entry), () => entry.requests.setTimeout(millis))

export const write = (entry: Entry, { input, output }: Live, data: string | Uint8Array, secret?: string): Sent => {
  if (secret !== undefined) output.feed.addSecret(secret)
  return whileRunning(entry, input.write(typeof data === "string" ? Buffer.from(data) : data))
}

export const paste = (entry: Entry, live: Live, text: string): Sent => {
  if (live.tree.terminal === undefined) return write(entry, live, text)
  const typed = text.replace(/\r?\n/g, "\r")
  // An escape inside could end the paste early, and have the rest taken for typing.
  const bracketed = `\x1b[200~${typed.replaceAll("\x1b", "\u241b")}\x1b[201~`
  return Effect.flatMap(modesOf(live), (modes) => write(entry, live, modes.bracketedPasteMode ? bracketed : typed))
}

export const press = (entry: Entry, live: Live, keys: ReadonlyArray<string>): Sent =>
  Effect.flatMap(modesOf(live), (modes) =>
    write(entry, live, keys.map((key) => encodeKey(key, modes.applicationCursorKeysMode)).join("")),
  )

export const endInput = (entry: Entry, { input }: Live): Sent => whileRunning(entry, input.end)

export const resize = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  size: TerminalSize,
): Effect.fn.Return<void, JobEnded | Refused> {
  yield* running(entry)
  live.output.touch()
  yield* withEmulator(live, ({ terminal }) =>
    Effect.uninterruptible(
      Effect.suspend(() => {
        terminal.resize(size.cols, size.rows)
        live.output.touch()
        return live.tree.terminal?.resize(size) ?? Effect.void
      }),
    ),
  )
})
