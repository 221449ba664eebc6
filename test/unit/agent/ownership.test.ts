// The moments of a call that cannot be hit on purpose in a real host.
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { onEachEngine } from "../../support/services.ts"
import { makeHost } from "./harness.ts"

onEachEngine((test) => {
  test(
    "a call that fails after its leftovers were adopted stops them",
    function* ({ terminals, folder }) {
      const { as, call } = yield* makeHost(folder)
      yield* as("main", { after: Effect.fail({ message: "too late" }) })("shell", { command: "sleep 60 &" })
      yield* call("shell", { command: "sleep 60 &" })
      expect(terminals.snapshot().map(({ status }) => status)).toEqual(["stopped", "running"])
    },
    { leftovers: "adopt" },
  )

  test("a repeated call gets the same terminal, and another call its own", function* ({ terminals, folder }) {
    const { as } = yield* makeHost(folder)
    const start = (key) => as("main", { key })("shell", { command: "sleep 60", background: true })
    const [first, repeated, other] = yield* Effect.forEach(["one", "one", "two"], start)
    expect(repeated).toBe(first)
    expect(other).not.toBe(first)
    expect(terminals.snapshot().map(({ status }) => status)).toEqual(["running", "running"])
  })
})
