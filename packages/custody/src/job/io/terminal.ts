// The operations that need a job's terminal.
import { Effect, Stream } from "../../effect.ts"
import { type ControlError, type JobEnded, Refused } from "../../model/errors.ts"
import { fewestColumns, type TerminalSize } from "../../model/options.ts"
import type { Screen, StyledText } from "../../model/Screen.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import { readStyles } from "../../output/screen/styles.ts"
import type { Entry, Live } from "../Entry.ts"
import { running, write } from "./controls.ts"
import type { Gesture } from "./gestures.ts"

const notATerminal = (): Refused =>
  new Refused({ reason: "NotATerminal", message: "The job runs on pipes. Start it with pty: true." })

export const withEmulator = <A, E = never>(
  { output }: Live,
  use: (emulator: Emulator) => Effect.Effect<A, E>,
): Effect.Effect<A, E | Refused> => output.screen?.use(use) ?? Effect.failSync(notATerminal)

export const screen = (live: Live): Effect.Effect<Screen, Refused> =>
  withEmulator(live, ({ readScreen }) => Effect.map(readScreen, (read) => redactScreen(read, live.output.feed.secrets)))

export const styles = (live: Live, text: string | undefined): Effect.Effect<ReadonlyArray<StyledText>, Refused> =>
  withEmulator(live, ({ terminal }) => readStyles(terminal, live.output.feed.secrets, text))

export const attach = ({ output }: Live): Stream.Stream<Uint8Array, Refused> =>
  output.screen?.attach(() => output.feed.secrets) ?? Stream.failSync(notATerminal)

/** A job that has ended says so, whatever modes it has left behind. */
export const bytesOf = (entry: Entry, live: Live, gesture: Gesture): Effect.Effect<Buffer, ControlError> =>
  live.output.screen === undefined
    ? Effect.failSync(notATerminal)
    : Effect.andThen(
        running(entry),
        withEmulator(live, (emulator) => Effect.andThen(running(entry), () => gesture(emulator))),
      )

export const perform = (entry: Entry, live: Live, gesture: Gesture): Effect.Effect<void, ControlError> =>
  Effect.flatMap(bytesOf(entry, live, gesture), (bytes) => write(entry, live, bytes))

export const paste = (entry: Entry, live: Live, text: string): Effect.Effect<void, ControlError> => {
  if (live.tree.terminal === undefined) return write(entry, live, text)
  const typed = text.replace(/\r?\n/g, "\r")
  // An escape inside could end the paste early, and have the rest taken for typing.
  const bracketed = `\x1b[200~${typed.replaceAll("\x1b", "\u241b")}\x1b[201~`
  return perform(entry, live, ({ terminal }) =>
    Effect.succeed(Buffer.from(terminal.modes.bracketedPasteMode ? bracketed : typed)),
  )
}

export const resize = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  { cols, rows }: TerminalSize,
): Effect.fn.Return<void, JobEnded | Refused> {
  const size = { cols: Math.max(cols, fewestColumns), rows }
  yield* running(entry)
  live.output.touch()
  yield* withEmulator(live, (emulator) =>
    Effect.uninterruptible(
      Effect.suspend(() => {
        live.output.prepareResize()
        emulator.resize(size)
        live.output.screen?.redrawWindows()
        live.output.touch()
        return live.tree.terminal?.resize(size) ?? Effect.void
      }),
    ),
  )
})
