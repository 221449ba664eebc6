import { Effect, Option } from "../effect.ts"
import * as FileSystem from "effect/FileSystem"
import { Argument, Command, Flag } from "effect/cli"
import { Capture, type CaptureFileError } from "../capture/index.ts"
import { complain, warn } from "./exit.ts"
import { maybe } from "./flags.ts"
import { print } from "./hostStreams.ts"
import { controlCharacters } from "./escape.ts"

/** As in scenarios and frames, a bare number is milliseconds. */
const parseTime = (text: string): Option.Option<number> => {
  const [, amount, unit] = /^\s*(\d+\.?\d*|\.\d+)\s*(ms|s)?\s*$/.exec(text.toLowerCase()) ?? []
  return amount === undefined ? Option.none() : Option.some(Number(amount) * (unit === "s" ? 1000 : 1))
}

const flags = {
  file: Argument.String("FILE").pipe(Argument.withDescription("A capture, or an asciicast v1, v2 or v3")),
  at: Flag.String("at").pipe(
    Flag.withMetavar("T"),
    Flag.withDescription("The time from the start: 1500 or 1500ms or 1.5s (default: the end)"),
    Flag.filterMap(parseTime, () => "a time such as 1500, 1500ms or 1.5s"),
    maybe,
  ),
  svg: Flag.String("svg").pipe(Flag.withMetavar("OUT"), Flag.withDescription("Write a picture in its place"), maybe),
}

/** A warning holds the text of a program or of a file's author, which must not steer the reader's terminal. */
export const warnPlainly = (warning: string): Effect.Effect<void> => warn(warning.replace(controlCharacters, " "))

/** Loads a recording, and prints its warnings. */
export const open = (file: string): Effect.Effect<Capture, CaptureFileError> =>
  Effect.tap(Capture.load(file), ({ warnings }) =>
    Effect.forEach(warnings, (warning) => warnPlainly(`${file}: ${warning}`)),
  )

export const show = Command.make("show", flags, ({ file, at, svg }) =>
  Effect.gen(function* () {
    const capture = yield* open(file)
    if (svg === undefined) return yield* print((yield* Capture.screenAt(capture, at)).text)
    const files = yield* FileSystem.FileSystem
    const target = yield* Effect.option(files.realPath(svg))
    if (Option.contains(target, yield* Effect.orElseSucceed(files.realPath(file), () => file))) {
      return yield* complain(`Cannot write ${svg}: it is the recording.`, 2)
    }
    yield* files.writeFileString(svg, yield* Capture.svg(capture, at))
  }).pipe(
    Effect.catchTag("PlatformError", ({ cause, message }) =>
      complain(`Cannot write ${svg}: ${cause instanceof Error ? cause.message : message}.`, 2),
    ),
    Effect.catch(({ message }) => complain(message, 2)),
  ),
).pipe(Command.withDescription("Print a recording's screen, or draw it as an SVG"))
