import { dirname, isAbsolute } from "node:path"
import { Context, Effect, Exit, Layer, Option, References, Scope, Stream } from "../effect.ts"
import * as FileSystem from "effect/FileSystem"
import { Argument, Command, Flag } from "effect/cli"
import { Capture, Format, Scenario } from "../capture/index.ts"
import { describeEnding } from "../model/Result.ts"
import { statusForSignal } from "../model/signals.ts"
import { layer } from "../layer.ts"
import { PtyCapture } from "../PtyCapture.ts"
import { resolved } from "../command/approve.ts"
import { complain, exitWith } from "./exit.ts"
import { engine, json, maybe, text } from "./flags.ts"
import { print, signals } from "./hostStreams.ts"
import { warnPlainly } from "./recordings.ts"

const flags = {
  scenario: Argument.String("SCENARIO").pipe(Argument.withDescription("A JSON file that says what to run and type")),
  approve: text("approve", "PATH", "The absolute path of an executable that may run. Repeatable").pipe(
    Flag.filter(isAbsolute, () => "an absolute path, such as /bin/cat"),
    Flag.atLeast(0),
  ),
  output: text("output", "FILE", "Save the capture").pipe(Flag.withAlias("o"), maybe),
  format: Flag.Literals("format", Format.literals).pipe(
    Flag.withDescription("The saved file's format (default: asciicast-v2 for a .cast file, else json)"),
    maybe,
  ),
  json,
  engine,
}

type Flags = Command.Command.Config.Infer<typeof flags>

/** A signal closes the layer, which stops the program and leaves a partial capture to print and save. */
const record = Effect.fnUntraced(function* (scenario: Scenario, { engine, approve }: Flags) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const services = yield* Layer.buildWithScope(layer({ engine, approved: approve }), scope)
  const stop = (signal: NodeJS.Signals): Effect.Effect<void> =>
    Effect.andThen(exitWith(statusForSignal(signal)), Effect.uninterruptible(Scope.close(scope, Exit.void)))
  yield* Effect.forkScoped(Stream.runForEach(signals(["SIGINT", "SIGTERM", "SIGHUP"]), stop), {
    startImmediately: true,
  })
  return yield* Context.get(services, PtyCapture).capture(scenario)
}, Effect.scoped)

const notesOn = (capture: Capture): ReadonlyArray<string> => {
  const { limit, unreached, warnings } = capture
  const [first] = unreached
  return [
    ...(capture.exitCode === 0 ? [] : [`The program ${describeEnding(capture)}.`]),
    ...(limit === undefined ? [] : [`The capture is partial: it hit its ${limit} limit.`]),
    ...(first === undefined
      ? []
      : [`Never reached: events.${first}${unreached.length > 1 ? " and all after it" : ""}.`]),
    ...warnings,
  ]
}

const execute = Effect.fnUntraced(function* (options: Flags) {
  const { output, format } = options
  if (output === undefined && format !== undefined) return yield* complain("--format needs -o FILE.", 2)
  const scenario = yield* Scenario.load(options.scenario)
  if (output !== undefined) {
    const files = yield* FileSystem.FileSystem
    if (resolved(output) === resolved(options.scenario))
      return yield* complain(`Cannot write ${output}: it is the scenario.`, 2)
    if (Option.exists(yield* Effect.option(files.stat(output)), ({ type }) => type === "Directory")) {
      return yield* complain(`Cannot write ${output}: it is a folder.`, 2)
    }
    if (!(yield* files.exists(dirname(output)))) {
      return yield* complain(`Cannot write ${output}: its folder does not exist.`, 2)
    }
  }
  const capture = yield* record(scenario, options)
  yield* print(options.json ? (yield* Capture.format(capture)).trimEnd() : capture.screen.text)
  if (!options.json) yield* Effect.forEach(notesOn(capture), warnPlainly)
  if (output !== undefined) yield* Capture.save(capture, output, format)
})

export const capture = Command.make("capture", flags, (options) =>
  execute(options).pipe(
    // What would be logged is among the capture's warnings.
    Effect.provideService(References.MinimumLogLevel, "Error"),
    Effect.catch(({ message }) => complain(message, 2)),
  ),
).pipe(
  Command.withDescription(
    "Record a program on a terminal, and print its last screen. Exits with 0 if there is a capture, however the " +
      "program ended, or 2 on trouble.",
  ),
  Command.withShortDescription("Record a program on a terminal, as a scenario directs"),
)
