// The example of commands as workflow activities, on two cluster runners of which one is killed.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { freePort } from "../../packages/tools/freePort.ts"
import { alive, need, root, until } from "../support/machine.ts"
import { servicesOn, withServices } from "../support/services.ts"

const example = [join(root, "docs/examples/cluster.ts"), "cluster.db"]

/** A runner is not a job of the test, whose own custody would otherwise end what a killed one leaves. */
const startRunner = Effect.fnUntraced(function* (cwd, name) {
  const runner = spawn(process.execPath, [...example, "runner", String(yield* freePort)], {
    cwd,
    env: { ...process.env, RUNNER: name, TMPDIR: cwd },
    stdio: ["ignore", "pipe", "ignore"],
    timeout: 180_000,
  })
  const exited = once(runner, "exit")
  const kill = Effect.promise(() => (runner.kill("SIGKILL"), exited))
  yield* Effect.addFinalizer(() => kill)
  let said = ""
  runner.stdout.on("data", (text) => (said += text))
  yield* until(() => said.includes("The runner is up.") || runner.exitCode !== null, `runner ${name}`)
  expect(said).toContain("The runner is up.")
  return { name, kill }
})

const first = "echo $RUNNER >> prepared; echo prepared"

/** Until the test makes the file `finish`, this stays, with a member that has left its parent and its session. */
const second = `
  if [ ! -e finish ]; then
    (setsid sh -c 'echo $RUNNER $0 $$ > new; mv new tree; exec sleep 120' $$ &); exec sleep 120
  fi
  echo built on $RUNNER`

it.live(
  "a killed runner's tree ends, and the other runs that step again but not the one before",
  (context) =>
    withServices(servicesOn(), function* ({ shell, folder }) {
      need(context, "setsid")
      const read = (name) => readFileSync(join(folder, name), "utf8")
      const runners = [yield* startRunner(folder, "a"), yield* startRunner(folder, "b")]
      const submit = shell.string([process.execPath, ...example, "submit", "build", first, second], { cwd: folder })
      const submitted = yield* Effect.forkScoped(submit)

      // The step may move once while the runners learn of each other, so this looks for a run that is still alive.
      const { name, pids } = yield* until(() => {
        if (!existsSync(join(folder, "tree"))) return undefined
        const [name, ...pids] = read("tree").trim().split(" ")
        return pids.length === 2 && pids.map(Number).every(alive) && { name, pids: pids.map(Number) }
      }, "the second step")
      const prepared = read("prepared")
      const [victim, survivor] = name === "a" ? runners : runners.toReversed()
      writeFileSync(join(folder, "finish"), "")
      yield* victim.kill
      yield* until(() => !pids.some(alive), "the tree to end")

      expect(yield* Fiber.join(submitted)).toContain(`prepared\nbuilt on ${survivor.name}`)
      expect(read("prepared")).toBe(prepared)
    }),
  180_000,
)
