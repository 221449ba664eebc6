import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { decodeOptions } from "../../../../packages/custody/src/hosts/opencode/options.ts"

it.effect("every option has a default", () =>
  Effect.map(decodeOptions(undefined), (options) =>
    expect(options).toMatchObject({ engine: "auto", leftovers: "adopt", typing: "check", graceMs: 5000 }),
  ),
)

it.effect.each([{ engine: "fast" }, { graceMs: 9000 }, { graceMs: "2s" }, { secretEnv: "TOKEN" }, { typeing: "ask" }])(
  "%j is refused by name",
  (given) =>
    Effect.map(Effect.flip(decodeOptions(given)), ({ message }) => expect(message).toContain(Object.keys(given)[0])),
)
