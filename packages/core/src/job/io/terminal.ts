// The operations that need a job's terminal.
import { Effect, Stream } from "effect"
import { type InvalidOptions, type JobEnded, Refused } from "../../model/errors.ts"
import { encodeKey } from "../../model/keys.ts"
import type { Click, Scroll } from "../../model/mouse.ts"
import type { TerminalSize } from "../../model/options.ts"
import type { Screen } from "../../model/Screen.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import type { Entry, Live } from "../Entry.ts"
import { running, type Sent, write } from "./controls.ts"

export const withEmulator = <A>(
  { output }: Live,
  use: (emulator: Emulator) => Effect.Effect<A>,
): Effect.Effect<A, Refused> =>
  output.screen?.use(use) ??
  Effect.failSync(
    () => new Refused({ reason: "NotATerminal", message: "The job runs on pipes. Start it with pty: true." }),
  )

export const screen = (live: Live): Effect.Effect<Screen, Refused> =>
  withEmulator(live, ({ screen }) => Effect.sync(() => redactScreen(screen(), live.output.feed.secrets)))

const modesOf = (live: Live): Effect.Effect<Emulator["terminal"]["modes"], Refused> =>
  withEmulator(live, ({ terminal }) => Effect.succeed(terminal.modes))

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

export const click = (
  _entry: Entry,
  _live: Live,
  _click: Click,
): Effect.Effect<void, InvalidOptions | JobEnded | Refused> => Effect.die("TODO")
export const scroll = (
  _entry: Entry,
  _live: Live,
  _scroll: Scroll,
): Effect.Effect<void, InvalidOptions | JobEnded | Refused> => Effect.die("TODO")
export const attach = (_entry: Entry, _live: Live): Stream.Stream<Uint8Array, Refused> => Stream.die("TODO")
