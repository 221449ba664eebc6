// `custody show` and `custody diff`, which read recordings.
import { Effect, Option } from "../effect.ts"
import * as FileSystem from "effect/FileSystem"
import { Argument, Command } from "effect/cli"
import { Capture, type CaptureFileError } from "../capture/index.ts"
import { resolved } from "../command/approve.ts"
import { complain, exitWith, warn } from "./exit.ts"
import { maybe, parsedFlag, text } from "./flags.ts"
import { print } from "./hostStreams.ts"
import { controlCharacters } from "./escape.ts"

/** As in scenarios and frames, a bare number is milliseconds. */
const parseTime = (text: string): Option.Option<number> => {
  const [, amount, unit] = /^\s*(\d+\.?\d*|\.\d+)\s*(ms|s)?\s*$/.exec(text.toLowerCase()) ?? []
  return amount === undefined ? Option.none() : Option.some(Number(amount) * (unit === "s" ? 1000 : 1))
}

const time = parsedFlag("T", parseTime, "a time such as 1500, 1500ms or 1.5s")

const recording = (name: string): Argument.Argument<string> =>
  Argument.String(name).pipe(Argument.withDescription("A capture, or an asciicast v1, v2 or v3"))

const flags = {
  file: recording("FILE"),
  at: time("at", "The time from the start: 1500 or 1500ms or 1.5s (default: the end)"),
  svg: maybe(text("svg", "OUT", "Write a picture in its place")),
}

/** A warning holds the text of a program or of a file's author, which must not steer the reader's terminal. */
export const warnPlainly = (warning: string): Effect.Effect<void> => warn(warning.replace(controlCharacters, " "))

/** Loads a recording, and prints its warnings. */
const open = (file: string): Effect.Effect<Capture, CaptureFileError> =>
  Effect.tap(Capture.load(file), ({ warnings }) =>
    Effect.forEach(warnings, (warning) => warnPlainly(`${file}: ${warning}`)),
  )

export const show = Command.make("show", flags, ({ file, at, svg }) =>
  Effect.gen(function* () {
    const capture = yield* open(file)
    if (svg === undefined) return yield* print((yield* Capture.screenAt(capture, at)).text)
    if (resolved(svg) === resolved(file)) return yield* complain(`Cannot write ${svg}: it is the recording.`, 2)
    const files = yield* FileSystem.FileSystem
    yield* files.writeFileString(svg, yield* Capture.svg(capture, at))
  }).pipe(
    Effect.catchTag("PlatformError", ({ cause, message }) =>
      complain(`Cannot write ${svg}: ${cause instanceof Error ? cause.message : message}.`, 2),
    ),
    Effect.catch(({ message }) => complain(message, 2)),
  ),
).pipe(Command.withDescription("Print a recording's screen, or draw it as an SVG"))

export const diff = Command.make("diff", { a: recording("A"), b: recording("B") }, ({ a, b }) =>
  Effect.gen(function* () {
    const comparison = yield* Capture.compare(yield* open(a), yield* open(b))
    if (comparison.equal) return
    yield* exitWith(1)
    yield* print(`--- ${a}\n+++ ${b}\n${comparison.report}`)
  }).pipe(Effect.catch(({ message }) => complain(message, 2))),
).pipe(
  Command.withDescription(
    "Compare two recordings, whatever their timing. Exits with 0 if they are the same, 1 if not, or 2 on trouble.",
  ),
  Command.withShortDescription("Compare two recordings, whatever their timing"),
)
