import { NodeServices } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, FileSystem, Layer, Redacted, Scope, Stream } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { leakCheck, makeFakeEngine } from "effect-custody/testing"
import { until } from "../../support/machine.ts"
import { servicesOn } from "../../support/services.ts"
import { Jobs, Shell } from "../../../packages/custody/src/index.ts"
import { layer, layerFromJobs, layerWith } from "../../../packages/custody/src/spawner/index.ts"
import { failureOf, finish, runOn, sh, stdoutOf } from "./support.ts"

/** Only our errors say more than the reason. */
const isOurs = Effect.map(Effect.flip(stdoutOf(ChildProcess.make("no-such", []))), ({ message }) =>
  /PATH/.test(message),
)

describe("with NodeServices", () => {
  const app = Effect.all([isOurs, FileSystem.FileSystem.use((fs) => fs.exists("/"))])
  const orders = {
    merge: [Effect.provide(app, Layer.merge(NodeServices.layer, layer)), true],
    "a list": [Effect.provide(app, [NodeServices.layer, layer]), true],
    provideMerge: [Effect.provide(app, Layer.provideMerge(layer, NodeServices.layer)), true],
    "two provides": [app.pipe(Effect.provide(layer), Effect.provide(NodeServices.layer)), true],
    "merge, the wrong way round": [Effect.provide(app, Layer.merge(layer, NodeServices.layer)), false],
  }
  for (const [name, [program, ours]] of Object.entries(orders)) {
    it.live(`${name} gives ${ours ? "ours" : "the stock one"}`, () =>
      Effect.map(program, (result) => expect(result).toEqual([ours, true])),
    )
  }
})

describe("layerWith", () => {
  it.live("refuses a wrong option by name", () =>
    Effect.map(Effect.flip(Effect.scoped(Layer.build(layerWith({ grace: "soon" })))), (error) =>
      expect(error).toMatchObject({ _tag: "InvalidOptions", field: "grace" }),
    ),
  )

  it.live("keeps the options of each layer apart, and applies wrap", () =>
    Effect.gen(function* () {
      const tagged = (tag) => layerWith({ wrap: (argv) => ["env", `TAG=${tag}`, ...argv] })
      const tag = stdoutOf(sh("echo $TAG"))
      expect(yield* Effect.provide(Effect.all([tag, Effect.provide(tag, tagged("b"))]), tagged("a"))).toEqual([
        "a\n",
        "b\n",
      ])
    }),
  )
})

it.live("output that a closing layer cuts short does not pass for whole, also through a pipeline", () =>
  Effect.gen(function* () {
    const half = sh("echo half; exec sleep 60")
    for (const command of [half, ChildProcess.pipeTo(half, sh("trap '' TERM; exec cat"))]) {
      const service = yield* Scope.fork(yield* Effect.scope)
      const handle = yield* Effect.provideContext(command, yield* Layer.buildWithScope(layerWith({}), service))
      yield* Stream.runHead(handle.stdout)
      yield* Scope.close(service, Exit.void)
      expect((yield* Effect.flip(Stream.runDrain(handle.stdout))).message).toContain("Its layer closed")
      expect(yield* Effect.isFailure(handle.exitCode)).toBe(true)
    }
  }),
)

describe("layerFromJobs", () => {
  const on = (services, program) => leakCheck(runOn(Layer.provideMerge(layerFromJobs, services), program))

  it.live("shares Shell's table, where secrets are masked and output is not logged", () =>
    on(servicesOn({ secrets: ["layer-secret"] }), function* () {
      yield* (yield* Shell).run(["true"])
      const echo = ChildProcess.make("echo", ["layer-secret", Redacted.make("own-secret")])
      expect(yield* finish(echo)).toEqual(["layer-secret own-secret\n", "", 0])
      yield* (yield* ChildProcess.make("sleep", ["60"])).kill()
      const { list } = yield* Jobs
      yield* until(Effect.map(list(), (jobs) => jobs.every(({ status }) => status !== "running")))
      expect(yield* list()).toMatchObject([
        { command: "true" },
        { command: "echo '[REDACTED]' <redacted>", status: "exited", exitCode: 0, bytes: 0 },
        { command: "sleep 60", status: "stopped", stopReason: "requested" },
      ])
    }),
  )

  it.live("reports a kill that was refused, and the process as running", () => {
    const fake = makeFakeEngine({ onStart: (process) => Effect.sync(() => void (process.onSignal = () => "refuse")) })
    return on(fake.layer({ grace: 0 }), function* () {
      const handle = yield* ChildProcess.make("root-owned", [])
      expect(yield* failureOf(handle.kill())).toBe("PermissionDenied ChildProcess.kill")
      expect(yield* handle.isRunning).toBe(true)
      fake.processes[0].write("still heard")
      fake.processes[0].exit(3)
      expect([yield* Stream.mkString(Stream.decodeText(handle.stdout)), yield* handle.exitCode]).toEqual([
        "still heard",
        3,
      ])
    })
  })

  it.live("refuses to spawn once it has closed", () =>
    Effect.gen(function* () {
      const spawner = yield* Effect.provide(ChildProcessSpawner.ChildProcessSpawner, layer)
      expect((yield* Effect.flip(spawner.string(sh("echo late")))).message).toContain("closing or closed")
    }),
  )
})
