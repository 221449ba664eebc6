// The cost of one short command: by the size of the host, and by how many other processes there are.
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { promisify } from "node:util"
import { Effect } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { execa } from "execa"
import { x } from "tinyexec"
import { compile } from "../../../supervisor/compile.ts"
import { figure, heading, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { check, effectNode, open, type Subject } from "../subjects.ts"

interface Sample {
  readonly total: number
  /** All the time that the event loop was busy, and so more than its longest stall. */
  readonly busy: number
}

const sampling = (work: () => PromiseLike<unknown>) => async (): Promise<Sample> => {
  const before = performance.eventLoopUtilization()
  const total = await timed(work)
  return { total, busy: performance.eventLoopUtilization(before).active }
}

const loopFile = join(scratch(), "spawn-loop")
const failure = compile("cc", ["-O2", join(import.meta.dirname, "../spawn-loop.c"), "-o", loopFile])
check(failure === undefined, `a C compiler (${failure})`)
const loop = spawn(loopFile)

const [supervisor, node] = [await open("supervisor"), await open("node")]
const spawner = await effectNode.runPromise(ChildProcessSpawner.ChildProcessSpawner)

const runTrue = ({ shell, run }: Subject) =>
  sampling(async () => check((await run(shell.run(["/bin/true"]))).status === "exited", "/bin/true to exit"))

const contenders = {
  "C `posix_spawn` loop": async (): Promise<Sample> => {
    loop.stdin.write("\n")
    return { total: Number(String(await once(loop.stdout, "data"))), busy: 0 }
  },
  "`supervisor` engine": runTrue(supervisor),
  "`node` engine": runTrue(node),
  child_process: sampling(() => promisify(execFile)("/bin/true")),
  tinyexec: sampling(() => x("/bin/true")),
  execa: sampling(() => execa("/bin/true")),
  "Effect's spawner": sampling(() => Effect.runPromise(spawner.string(ChildProcess.make("/bin/true", [])))),
}
type Name = keyof typeof contenders
const names = Object.keys(contenders).filter((name): name is Name => name in contenders)

const measure = async (rounds: number): Promise<(name: Name, field?: keyof Sample) => number> => {
  const samples = await interleave(rounds, contenders)
  return (name, field = "total") => median(samples(name).map((sample) => sample[field]))
}

/** They are the children of one shell, which ends them when its input closes. */
const amongOthers = async <A>(count: number, work: () => Promise<A>): Promise<A> => {
  const script = `for i in {1..${count}}; do sleep 120 & done; echo up; read; kill $(jobs -p); wait`
  const crowd = spawn("bash", ["--norc", "-c", script])
  await once(crowd.stdout, "data")
  const result = await work()
  crowd.stdin.end()
  await once(crowd, "exit")
  return result
}

const holding = async <A>(ballast: Array<unknown>, work: () => Promise<A>): Promise<A> => {
  const result = await work()
  ballast.length = 0
  gc?.()
  return result
}

const gibibyteOf = (mebibyte: () => unknown): Array<unknown> => Array.from({ length: 1024 }, mebibyte)

await measure(150)
const small = await measure(250)
const crowded = await amongOthers(1000, () => measure(150))
const buffers = await holding(
  gibibyteOf(() => Buffer.alloc(2 ** 20, 1)),
  () => measure(25),
)
const heap = await holding(
  gibibyteOf(() => Array.from({ length: 2 ** 17 }).fill(0.5)),
  () => measure(25),
)
loop.stdin.end()
await Promise.all([supervisor.close(), node.close()])

heading("Spawning", "Median milliseconds from call to result of `/bin/true`. In brackets, the event loop's share.")
const hosts = [small, crowded, heap, buffers]
table(
  ["", "small host", "1,000 other processes", "1 GiB of JS heap", "1 GiB of Buffers"],
  ...names.map((name) => [name, ...hosts.map((of) => `${figure(of(name))} (${figure(of(name, "busy"))})`)]),
)
const [ours, portable] = ["`supervisor` engine", "`node` engine"] as const
targets(
  ["`supervisor` against child_process", small(ours) / small("child_process"), "at most", 0.6, "x"],
  ["the same with 1 GiB of Buffers", buffers(ours) / buffers("child_process"), "at most", 0.1, "x"],
  ["`node` against execa", small(portable) / small("execa"), "at most", 1, "x"],
  ["`supervisor` among 1,000 processes, against idle", crowded(ours) / small(ours), "at most", 1.2, "x"],
  ["`node` among 1,000 processes, against idle", crowded(portable) / small(portable), "at most", 1.2, "x"],
  [
    "`supervisor` event-loop time, in the worst host",
    Math.max(...hosts.map((of) => of(ours, "busy"))),
    "under",
    2,
    " ms",
  ],
)
