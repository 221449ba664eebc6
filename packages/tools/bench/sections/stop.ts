// How long it takes to stop a tree whose members all die of SIGTERM.
import { Effect, Exit, Scope, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { heading, interleave, median, table, targets, timed } from "../measure.ts"
import { effectNode, open, type Subject } from "../subjects.ts"

const script = "sleep 30 & sleep 30 & echo up; wait"

/** Times only the closing of the scope. */
const closing = async (start: (scope: Scope.Scope) => Promise<unknown>): Promise<number> => {
  const scope = Scope.makeUnsafe()
  await start(scope)
  return timed(() => Effect.runPromise(Scope.close(scope, Exit.void)))
}

const ours =
  ({ shell, run }: Subject) =>
  (): Promise<number> =>
    closing((scope) =>
      shell.start(["bash", "--norc", "-c", script]).pipe(
        Effect.flatMap((job) => Stream.runHead(job.output)),
        Scope.provide(scope),
        run,
      ),
    )

const theirs = Effect.gen(function* () {
  const child = yield* ChildProcess.make("bash", ["--norc", "-c", script], { forceKillAfter: "2 seconds" })
  yield* Stream.runHead(child.stdout)
})

const [supervisor, node] = [await open("supervisor"), await open("node")]
const contenders = {
  "`supervisor` engine": ours(supervisor),
  "`node` engine": ours(node),
  "Effect's spawner": () => closing((scope) => effectNode.runPromise(Scope.provide(theirs, scope))),
}
const times = await interleave(6, contenders)
await Promise.all([supervisor.close(), node.close()])

heading("Stopping", "Median milliseconds to close the scope of a shell with two sleeping children.")
const names = ["`supervisor` engine", "`node` engine", "Effect's spawner"] as const
table(["", "ms"], ...names.map((name) => [name, median(times(name))]))
targets([
  "`supervisor` against Effect's spawner",
  median(times("`supervisor` engine")) / median(times("Effect's spawner")),
  "at most",
  0.1,
  "x",
])
