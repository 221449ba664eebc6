// What must hold between engines, and what the fake engine must have in common with the real ones.
import { Effect } from "effect"
import { expect, it } from "vitest"
import { supervisorSupports } from "../../packages/custody/src/engine/supervisor/index.ts"
import { FakeTree } from "../../packages/custody/src/testing/FakeTree.ts"
import { engines } from "../support/engines.ts"
import { file } from "./engine/files.ts"
import { exited, pipes, runCase, signaled } from "./engine/harness.ts"

const spec = (more) => ({ argv: ["a"] as const, cwd: "/", env: {}, io: pipes(), grace: 0, ...more })

it.for(engines)("a pipe of the $name engine serves every engine", ({ make }) =>
  runCase(make, function* (tools) {
    for (const other of engines) {
      const engine = yield* other.make
      const [there, back] = [yield* tools.engine.pipe, yield* tools.engine.pipe]
      yield* engine.start(tools.spec(["rev"], { io: pipes(there.read, back.write, "ignore") }))
      yield* tools.start(["echo", "abc"], { io: pipes("ignore", there.write, "ignore") })
      const reader = yield* tools.start(["cat"], { io: pipes(back.read, "output", "ignore") })
      expect([yield* reader.finish, reader.text()]).toEqual([exited(0), "cba\n"])
    }
  }),
)

it("the supervisor takes files and the host's standard descriptors, and no others", () => {
  const ios = [
    pipes(0, file("a"), "stdout"),
    pipes(0, 1, 2),
    pipes(3, "output", "output"),
    pipes(0, "output", "output", file("a")),
  ]
  expect(ios.map((io) => supervisorSupports(spec({ io })))).toEqual([true, true, false, false])
})

it("a fake pipeline feeds, signals and ends its stages", () => {
  let pid = 2 ** 30
  const fake = new FakeTree(spec({ pipeTo: [["b"], ["c"]] }), [], () => pid++)
  const [first, second, last] = fake.leader.stages
  first.write("text")
  first.exit(3)
  expect([second.input, second.inputClosed, last.inputClosed]).toEqual(["text", true, false])
  expect(fake.signal("SIGINT", "leader").leader).toBe(true)
  const { stages } = Effect.runSync(fake.tree.exit)
  expect(stages?.map(({ exit }) => exit)).toEqual([exited(3), signaled("SIGINT"), signaled("SIGINT")])
})

it("a fake tree uses what its processes are said to", () => {
  let pid = 2 ** 30
  const { leader, tree } = new FakeTree(spec({ maxMemory: 100 }), [], () => pid++)
  const child = leader.fork(["b"])
  Object.assign(leader, { cpu: 1, memory: 60 })
  Object.assign(child, { cpu: 2, memory: 50 })
  child.exit(0)
  expect(Effect.runSync(tree.overLimit)).toBe(110)
  expect(Effect.runSync(tree.usage)).toEqual({ cpu: 3, memory: 60, peakMemory: 110 })
})
