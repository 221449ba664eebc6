// The moments of a call that cannot be hit on purpose in the real host.
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { onEachEngine } from "../../../test/support/services.ts"
import { startForeground, startTerminal } from "../src/tools/start.ts"

const approved = (command) => ({ command, cwd: "/", timeout: 0, shell: "/bin/sh", env: process.env })
const contextOf = ({ shell, terminals }, messageID = "message") => ({
  shell,
  terminals,
  options: { secretEnv: [] },
  call: { sessionID: "session", messageID, id: "call" },
})

onEachEngine((test) => {
  test(
    "a call that fails after its leftovers were adopted stops them",
    function* (services) {
      const leaving = Effect.flatMap(startForeground(approved("sleep 60 &"), contextOf(services)), (job) => job.wait)
      yield* leaving.pipe(Effect.andThen(Effect.fail("too late")), Effect.scoped, Effect.flip)
      yield* Effect.scoped(leaving)
      expect(services.terminals.snapshot().map(({ status }) => status)).toEqual(["stopped", "running"])
    },
    { leftovers: "adopt" },
  )

  test("a repeated call gets the same terminal, and a call of another message its own", function* (services) {
    const start = (messageID) => Effect.scoped(startTerminal(approved("sleep 60"), {}, contextOf(services, messageID)))
    const [first, repeated, other] = yield* Effect.forEach(["one", "one", "two"], start)
    expect(repeated.id).toBe(first.id)
    expect(other.id).not.toBe(first.id)
    expect(services.terminals.snapshot().map(({ status }) => status)).toEqual(["running", "running"])
  })
})
