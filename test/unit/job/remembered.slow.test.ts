import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { servicesOn, withServices } from "../../support/services.ts"

it.live("remembered jobs count their strings as well as their bytes", () =>
  withServices(servicesOn(), function* ({ terminals }) {
    const binary = terminals.start(`head -c 2500000 /dev/zero | tr '\\0' '\\377'`)
    yield* Effect.replicateEffect(Effect.scoped(Effect.flatMap(binary, (job) => job.wait)), 50, { discard: true })
    const kept = yield* Effect.forEach(terminals.snapshot(), ({ id }) =>
      Effect.flatMap(terminals.get(id), (job) => job.wait),
    )
    const bytes = kept.reduce((sum, { stdout, stdoutBytes }) => sum + 2 * stdout.length + stdoutBytes.length, 0)
    expect(bytes / 2 ** 20).toBeLessThan(256)
    expect(bytes / 2 ** 20).toBeGreaterThan(200)
  }),
)
