import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Layer, Scope, Context } from "effect"
import { TerminalManager } from "effect-custody"
import { leakCheck } from "effect-custody/testing"
import { until } from "../support/machine.ts"
import { onEachEngine, servicesOn } from "../support/services.ts"

const makePrompt = () => {
  const prompt = { opened: 0, released: 0 }
  const resource = Effect.acquireRelease(
    Effect.sync(() => prompt.opened++),
    () => Effect.sync(() => prompt.released++),
  )
  return { prompt, resource }
}

const asks = "read -t 60 -p 'Name? ' name"
const once = { opened: 1, released: 1 }

const endings = {
  "Ctrl-C typed in the terminal": (job) => job.press("Ctrl+C"),
  "SIGKILL from outside": (job) => Effect.sync(() => process.kill(job.pid, "SIGKILL")),
  "five stops at once": (job) => Effect.forEach([1, 2, 3, 4, 5], () => job.stop(), { concurrency: 5 }),
  "an answer": (job) => job.write("Ada\r"),
}

onEachEngine((test, engine) => {
  for (const [name, end] of Object.entries(endings)) {
    test(`a bound prompt is released once after ${name}`, function* ({ terminals }) {
      const { prompt, resource } = makePrompt()
      const job = yield* terminals.start(asks, { pty: true })
      const binding = yield* job.bind(resource)
      yield* job.waitFor({ text: "Name? " })
      expect(prompt.released).toBe(0)
      yield* end(job)
      yield* job.wait
      expect(prompt).toEqual(once)
      yield* Effect.andThen(binding.release, job.stop())
      expect(prompt).toEqual(once)
    })
  }

  test("a bound prompt is released once after a crash in the first millisecond", function* ({ terminals }) {
    for (let run = 0; run < 20; run++) {
      const { prompt, resource } = makePrompt()
      const job = yield* terminals.start(["sh", "-c", "kill -KILL $$"], { pty: true })
      yield* job.bind(resource)
      yield* job.wait
      expect(prompt).toEqual(once)
    }
  })

  test("a prompt that is bound after the end is released at once", function* ({ terminals }) {
    const { prompt, resource } = makePrompt()
    const job = yield* terminals.start(["true"], { pty: true })
    yield* job.wait
    yield* job.bind(resource)
    expect(prompt).toEqual(once)
  })

  test("a prompt that was never shown, because its job ended while it opened, is released", function* ({ terminals }) {
    const { prompt, resource } = makePrompt()
    const job = yield* terminals.start(asks, { pty: true })
    const shown = yield* Deferred.make<void>()
    yield* Effect.forkChild(job.bind(Effect.andThen(resource, Deferred.await(shown))), { startImmediately: true })
    yield* job.stop()
    expect(prompt).toEqual(once)
  })

  test("a prompt does not wait for the leftovers of its job", function* ({ terminals }) {
    const { prompt, resource } = makePrompt()
    const job = yield* terminals.start("sleep 60 & read", { linger: "1 hour" })
    yield* job.bind(resource)
    yield* job.write("\n")
    yield* until(() => prompt.released === 1)
    expect((yield* job.info).status).toBe("running")
  })

  it.live("a bound prompt is released once on shutdown", () =>
    Effect.gen(function* () {
      const { prompt, resource } = makePrompt()
      const service = yield* Scope.make()
      const terminals = Context.get(yield* Layer.buildWithScope(servicesOn({ engine }), service), TerminalManager)
      const job = yield* Effect.scoped(Effect.tap(terminals.start(asks, { pty: true }), (job) => job.detach))
      yield* job.bind(resource)
      yield* Scope.close(service, Exit.void)
      expect(prompt).toEqual(once)
    }).pipe(leakCheck),
  )
})
