// The cost of one short command: by the size of the host, and by how many other processes there are.
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { setImmediate } from "node:timers/promises"
import { promisify } from "node:util"
import { Effect } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { execa } from "execa"
import { x } from "tinyexec"
import { compile } from "../../../supervisor/compile.ts"
import { figure, heading, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { flagsFor, oldestNode, runNode } from "../programs.ts"
import { check, effectNode, open, type Subject } from "../subjects.ts"

const loopFile = join(scratch(), "spawn-loop")
const failure = compile("cc", ["-O2", join(import.meta.dirname, "../spawn-loop.c"), "-o", loopFile])
check(failure === undefined, `a C compiler (${failure})`)
const loop = spawn(loopFile)

const [supervisor, node] = [await open("supervisor"), await open("node")]
const spawner = await effectNode.runPromise(ChildProcessSpawner.ChildProcessSpawner)

const echo = ({ shell, run }: Subject): Promise<number> =>
  timed(async () => check((await run(shell.run(["/bin/echo", "hi"]))).stdout === "hi\n", "hi"))

const [ours, portable] = ["`supervisor` engine", "`node` engine"]

/** Each gives the milliseconds of one run. */
const contenders: Readonly<Record<string, () => Promise<number>>> = {
  "C `posix_spawn` loop": async () => {
    loop.stdin.write("\n")
    return Number(String(await once(loop.stdout, "data")))
  },
  [ours]: () => echo(supervisor),
  [portable]: () => echo(node),
  child_process: () => timed(() => promisify(execFile)("/bin/echo", ["hi"])),
  tinyexec: () => timed(() => x("/bin/echo", ["hi"])),
  execa: () => timed(() => execa("/bin/echo", ["hi"])),
  "Effect's spawner": () => timed(() => Effect.runPromise(spawner.string(ChildProcess.make("/bin/echo", ["hi"])))),
}

/** The longest that the event loop took to come round during the work. */
const longestStall = async (work: () => Promise<unknown>): Promise<number> => {
  let [last, longest, done] = [performance.now(), 0, false]
  const working = work().finally(() => (done = true))
  for (let over = false; !over; last = performance.now()) {
    over = done
    await setImmediate()
    longest = Math.max(longest, performance.now() - last)
  }
  await working
  return longest
}

interface Turn {
  readonly times: ReadonlyArray<number>
  readonly stalls: ReadonlyArray<number>
}

const turnOf = (run: () => Promise<number>) => async (): Promise<Turn> => {
  // A fork makes the host fault on each page that it next writes to, so the first run pays for another's turn.
  await run()
  return { times: [await run(), await run(), await run()], stalls: [await longestStall(run)] }
}

type Turns = (name: string) => ReadonlyArray<Turn>

const measure = (rounds: number): Promise<Turns> =>
  interleave(rounds, Object.fromEntries(Object.entries(contenders).map(([name, run]) => [name, turnOf(run)])))

const medians =
  (...all: ReadonlyArray<Turns>) =>
  (name: string, field: keyof Turn = "times"): number =>
    median(all.flatMap((turns) => turns(name)).flatMap((turn) => turn[field]))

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

const holdingGibibyte = async <A>(mebibyte: () => unknown, work: () => Promise<A>): Promise<A> => {
  const ballast = Array.from({ length: 1024 }, mebibyte)
  const result = await work()
  ballast.length = 0
  gc?.()
  return result
}

await measure(20)
// The crowd comes and goes, so that a change in the machine's speed is not taken for its effect.
const phases: Array<readonly [Turns, Turns]> = []
while (phases.length < 5) phases.push([await measure(8), await amongOthers(1000, () => measure(8))])
const small = medians(...phases.map(([alone]) => alone))
const crowded = medians(...phases.map(([, together]) => together))
const heap = medians(
  await holdingGibibyte(
    () => Array.from({ length: 2 ** 17 }).fill(0.5),
    () => measure(10),
  ),
)
const buffers = medians(
  await holdingGibibyte(
    () => Buffer.alloc(2 ** 20, 1),
    () => measure(5),
  ),
)
loop.stdin.end()
await Promise.all([supervisor.close(), node.close()])
const onNode20 = Number(runNode(oldestNode(), ...flagsFor("inTurns"), scratch()))

heading(
  "Spawning",
  "Median milliseconds from call to result of `/bin/echo hi`. In brackets, the longest stall of the event loop.",
)
const hosts = [small, crowded, heap, buffers]
table(
  ["", "small host", "1,000 other processes", "1 GiB of JS heap", "1 GiB of Buffers"],
  ...Object.keys(contenders).map((name) => [
    name,
    ...hosts.map((of) => `${figure(of(name))} (${figure(of(name, "stalls"))})`),
  ]),
)
targets(
  ["`supervisor` against child_process", small(ours) / small("child_process"), "at most", 0.4, "x"],
  ["`supervisor` against the C loop", small(ours) / small("C `posix_spawn` loop"), "at most", 1.5, "x"],
  ["`supervisor` against child_process on Node 20", onNode20, "at most", 0.55, "x"],
  [
    "`supervisor` against child_process with 1 GiB of Buffers",
    buffers(ours) / buffers("child_process"),
    "at most",
    0.04,
    "x",
  ],
  ["`node` against execa", small(portable) / small("execa"), "at most", 1, "x"],
  ["`supervisor` among 1,000 processes, against idle", crowded(ours) / small(ours), "at most", 1.2, "x"],
  ["`node` among 1,000 processes, against idle", crowded(portable) / small(portable), "at most", 1.2, "x"],
  [
    "`supervisor` stall, in the worst of these hosts",
    Math.max(...hosts.map((of) => of(ours, "stalls"))),
    "under",
    2,
    " ms",
  ],
)
