import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { vi } from "vitest"
import { servicesOn, withServices } from "../../support/services.ts"
import { findBinary } from "../../../packages/custody/src/engine/binary.ts"

vi.mock("../../../packages/custody/src/engine/binary.ts", { spy: true })

const runs = (binary, warnings) => {
  vi.mocked(findBinary).mockReturnValue(binary)
  return withServices(servicesOn(), function* ({ shell, logged }) {
    const results = yield* Effect.replicateEffect(shell.run(["true"]), 4, { concurrency: 3 })
    expect([results.map(({ engine }) => engine), logged]).toEqual([Array(4).fill("node"), warnings])
  })
}

it.live.runIf(process.platform === "linux")("a helper that is there but broken gives one warning that says why", () =>
  runs("/bin/false", [expect.stringMatching(/^Warn: .*weaker "node" engine.*\/bin\/false failed \(it ended at once/)]),
)

it.live("so does a package without a helper, on a system that has one", () =>
  runs(
    undefined,
    process.platform === "darwin" ? [] : [expect.stringMatching(/^Warn: .*weaker.*has no dist.supervisor/)],
  ),
)
