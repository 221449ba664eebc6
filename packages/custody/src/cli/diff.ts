import { Effect } from "../effect.ts"
import { Argument, Command } from "effect/cli"
import { Capture } from "../capture/index.ts"
import { complain, exitWith } from "./exit.ts"
import { print } from "./hostStreams.ts"
import { open } from "./show.ts"

const recording = (name: string): Argument.Argument<string> =>
  Argument.String(name).pipe(Argument.withDescription("A capture, or an asciicast v1, v2 or v3"))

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
