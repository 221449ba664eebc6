import { Effect, References, Result } from "../effect.ts"
import { Command } from "effect/cli"
import { layer } from "../layer.ts"
import { Shell } from "../Shell.ts"
import type { EngineChoice } from "../model/options.ts"
import { complain } from "./exit.ts"
import { engine, json } from "./flags.ts"
import { print } from "./hostStreams.ts"
import { probes } from "./probes.ts"

interface Guarantee {
  readonly claim: string
  readonly holds: boolean
  readonly error?: string
  /** The probe could not be carried out, so `holds: false` says only that nothing was shown. */
  readonly unknown?: boolean
}

interface DoctorReport {
  readonly engine: string
  readonly why: string
  readonly guarantees: ReadonlyArray<Guarantee>
}

const trial = Shell.use((shell) => shell.run([process.execPath, "--version"]))

const whyChosen = Effect.fnUntraced(function* (choice: EngineChoice): Effect.fn.Return<string> {
  if (choice !== "auto") return "it was asked for"
  const supervisor = yield* Effect.result(Effect.provide(trial, layer({ engine: "supervisor" }), { local: true }))
  return Result.isSuccess(supervisor) ? "its helper runs here" : supervisor.failure.message
})

const examine = Effect.fnUntraced(function* (choice: EngineChoice) {
  const { engine = choice } = yield* trial
  const guarantees = yield* Effect.forEach(
    probes,
    ({ claim, holds }) =>
      Effect.match(Effect.scoped(holds(engine)), {
        onSuccess: (holds) => ({ claim, holds }),
        onFailure: ({ _tag, message }) => ({
          claim,
          holds: false,
          error: message,
          unknown: _tag !== "Unavailable" && _tag !== "Refuted",
        }),
      }),
    { concurrency: 2 },
  )
  return { engine, why: yield* whyChosen(choice), guarantees } satisfies DoctorReport
})

const renderOne = ({ claim, holds, error, unknown }: Guarantee): string =>
  `  ${unknown ? "?  " : holds ? "yes" : "no "}  ${claim}${error ? ` (${error})` : ""}`

const render = ({ engine, why, guarantees }: DoctorReport): string =>
  [`Engine: ${engine}`, `Why: ${why}`, "On this machine, as just probed, it:", ...guarantees.map(renderOne)].join("\n")

export const doctor = Command.make("doctor", { engine, json }, ({ engine, json }) =>
  examine(engine).pipe(
    Effect.flatMap((report) => print(json ? JSON.stringify(report, null, 2) : render(report))),
    Effect.provide(layer({ engine })),
    // The probes leave processes on purpose.
    Effect.provideService(References.MinimumLogLevel, "Error"),
    Effect.catch(({ message }) => complain(message, 1)),
  ),
).pipe(Command.withDescription("Show the engine in use, why, and what it guarantees on this machine"))
