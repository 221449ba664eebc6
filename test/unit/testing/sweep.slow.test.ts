import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Layer, Scope } from "effect"
import { Shell } from "effect-custody"
import { leakCheck, makeFakeEngine, sweep } from "../../../packages/custody/src/testing/index.ts"

const failureOf = (options) => Effect.map(Effect.flip(sweep(options)), ({ message }) => message)

it.live("the sweep catches a start in an unowned fork", () =>
  Effect.gen(function* () {
    // Right unless the caller goes between the fork and the finalizer.
    const program = Effect.gen(function* () {
      const manager = yield* Effect.forkDetach(
        Shell.use((shell) => shell.run(["server"])),
        { startImmediately: true },
      )
      yield* Effect.addFinalizer(() => Fiber.interrupt(manager))
    })
    const layer = makeFakeEngine().layer()
    yield* leakCheck(program.pipe(Effect.scoped, Effect.provide(layer)))
    expect(yield* failureOf({ layer, program })).toMatch(/^With "interrupt" at step \d+: .*(still runs|running fiber)/)
    expect(
      (yield* sweep({ layer, program: Effect.uninterruptible(program), faults: ["interrupt"] })).runs,
    ).toBeGreaterThan(50)
  }),
)

it.live("the sweep catches a hang, a defect and a failed check", () =>
  Effect.gen(function* () {
    const layer = Layer.empty
    const hangs = Effect.flatMap(Effect.scope, (scope) =>
      Scope.addFinalizerExit(scope, (exit) => (Exit.isSuccess(exit) ? Effect.void : Effect.never)),
    )
    expect(yield* failureOf({ layer, program: Effect.andThen(hangs, Effect.yieldNow), hangsAfter: 500 })).toContain(
      "hung",
    )
    expect(yield* failureOf({ layer, program: Effect.fail("never worked") })).toContain("never worked")
    expect(yield* failureOf({ layer, program: Effect.die("a defect") })).toContain("a defect")
    expect(yield* failureOf({ layer, program: Effect.void, check: () => Effect.fail("my rule") })).toContain("my rule")
  }),
)

const upAndDown = (down) =>
  Shell.use((shell) => Effect.acquireRelease(shell.run("up"), () => Effect.orDie(down(shell))))
const succeeding = () => makeFakeEngine({ program: () => Effect.succeed(0) }).layer()

it.live.each([
  ["run", (shell) => shell.run("down")],
  ["string", (shell) => shell.string("down")],
  ["a wrapped error", (shell) => Effect.mapError(shell.string("down"), (cause) => new Error("No teardown", { cause }))],
])("the sweep passes a release that needs the service: %s", ([, down]) =>
  sweep({ layer: succeeding(), program: upAndDown(down) }),
)

it.live("the sweep still catches a defect that follows the service's closing", () =>
  Effect.gen(function* () {
    const buggy = (shell) => Effect.catch(shell.string("down"), () => Effect.die("my bug"))
    const both = (shell) => Effect.onError(Effect.orDie(shell.run("down")), () => Effect.die("my bug"))
    for (const down of [buggy, both]) {
      const options = { layer: succeeding(), program: upAndDown(down), faults: ["closeService"] }
      expect(yield* failureOf(options)).toContain("my bug")
    }
  }),
)

it.live("a sweep without a limit on its runs takes none of them for hung", () =>
  sweep({ layer: Layer.empty, program: Effect.sleep(20), faults: ["closeService"], hangsAfter: Infinity }),
)
