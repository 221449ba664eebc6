import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { makeNodeEngine } from "../../packages/custody/src/engine/node/index.ts"
import { alive } from "../support/machine.ts"
import { onEachEngine, withServices } from "../support/services.ts"
import { servicesWith } from "./support.ts"

/** The node engine, with a native kill that fails while `refusals.left` lasts. */
const refusing = (refusals) => {
  const kill = (pid, signal) => {
    if (refusals.left-- > 0) throw Object.assign(new Error("kill EPERM"), { code: "EPERM" })
    process.kill(pid, signal)
  }
  return servicesWith({ makeEngine: () => makeNodeEngine({ kill }) }, { grace: 50 })
}

/** These probes also run on Windows, so their programs need no shell. */
const node = (script) => [process.execPath, "-e", `console.log("up"); setTimeout(process.exit, 60000); ${script}`]

const child = node('process.stdin.once("data", () => process.stdout.write("later\\n", () => process.exit(7)))')

it.live("two failed signals leave a job running, with both diagnostics, its output and its true exit", () =>
  withServices(refusing({ left: 2 }), function* ({ shell }) {
    const job = yield* shell.start(child)
    yield* job.waitFor({ text: "up" })
    for (const _ of [1, 2]) {
      const error = yield* Effect.flip(job.signal("SIGTERM", { to: "leader" }))
      expect(error).toMatchObject({ _tag: "Refused", reason: "SignalFailed" })
    }
    const diagnostics = Array(2).fill(`Could not send SIGTERM to process ${job.pid}: EPERM.`)
    expect(yield* job.info).toMatchObject({ status: "running", diagnostics })

    yield* job.write("\n")
    expect(yield* job.wait).toMatchObject({ status: "exited", exitCode: 7, stdout: "up\nlater\n", diagnostics })
    expect((yield* job.read()).text).toBe("up\nlater\n")
  }),
)

it.live("a stop that cannot be delivered says so, and does not turn a later exit into a stop", () =>
  withServices(refusing({ left: Infinity }), function* ({ shell, terminals, logged }) {
    const job = yield* shell.start(child)
    yield* job.waitFor({ text: "up" })
    expect(yield* Effect.flip(job.stop())).toMatchObject({ _tag: "StopFailed", id: job.id, survivors: [job.pid] })
    expect(yield* terminals.list()).toMatchObject([{ id: job.id, status: "running", detached: true }])
    expect(logged).toEqual([
      expect.stringMatching(/^Warn: .*SIGKILL/),
      expect.stringMatching(/^Error: Job .* could not be stopped/),
    ])

    yield* job.write("\n")
    expect(yield* job.wait).toMatchObject({ status: "exited", exitCode: 7, stdout: "up\nlater\n" })
  }),
)

it.live("a run that cannot be stopped fails, an interrupted one returns, and both stay with the service", () => {
  const refusals = { left: Infinity }
  return withServices(refusing(refusals), function* ({ shell, terminals }) {
    const started = Promise.withResolvers<void>()
    const onOutput = () => Effect.sync(started.resolve)
    const caller = yield* Effect.forkChild(shell.run(node(""), { onOutput }))
    yield* Effect.promise(() => started.promise)
    const [error] = yield* Effect.all(
      [Effect.flip(shell.run(["sleep", "60"], { timeout: 1 })), Fiber.interrupt(caller)],
      {
        concurrency: 2,
      },
    )
    expect(error._tag).toBe("StopFailed")
    const listed = yield* terminals.list()
    expect(listed.map(({ status, pid }) => [status, alive(pid)])).toEqual(Array(2).fill(["running", true]))

    refusals.left = 0
    const results = yield* terminals.stop(listed.map(({ id }) => id))
    expect(results.map(({ status }) => status)).toEqual(["stopped", "stopped"])
  })
})

onEachEngine((test) => {
  test("ENOENT is a typed error and a failed record with no exit code", function* ({ shell, jobs }) {
    const error = yield* Effect.flip(shell.run(["no-such-program-here"]))
    expect(error).toMatchObject({ _tag: "SpawnError", reason: "NotFound", code: "ENOENT" })
    const [record] = yield* jobs.list()
    expect(record).toMatchObject({ status: "failed", error: { reason: "NotFound", code: "ENOENT" } })
    expect(record).not.toHaveProperty("exitCode")
  })
})
