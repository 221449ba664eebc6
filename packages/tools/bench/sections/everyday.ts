// Pipelines, files, lines and usage, each against what it replaces.
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, openSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"
import { Effect, Exit, Layer, ManagedRuntime, Scope, Stream } from "effect"
import { layer, pipeline, Shell } from "effect-custody"
import { execa } from "execa"
import { Machine, realMachine } from "../../../custody/src/job/Machine.ts"
import {
  addedMemory,
  coreShare,
  heading,
  inFreshProcess,
  interleave,
  median,
  scratch,
  table,
  targets,
  timed,
} from "../measure.ts"
import { check, open, type Subject, textFile } from "../subjects.ts"

const [supervisor, node] = [await open("supervisor"), await open("node")]

const countLines = async ({ shell, run }: Subject, count: number): Promise<void> =>
  check((await run(Stream.runCount(shell.lines(["seq", `${count}`])))) === count, "every line")

/** Median milliseconds of the peer, and of each engine. */
const compare = async (
  rounds: number,
  peer: () => Promise<unknown>,
  ours: (subject: Subject) => Promise<unknown>,
  before: () => void = () => {},
): Promise<readonly [number, number, number]> => {
  const turn = (work: () => Promise<unknown>) => (): Promise<number> => (before(), timed(work))
  const samples = await interleave(rounds, {
    peer: turn(peer),
    supervisor: turn(() => ours(supervisor)),
    node: turn(() => ours(node)),
  })
  return [median(samples("peer")), median(samples("supervisor")), median(samples("node"))]
}

/** The same services on an engine that is told not to measure, which no public option does. */
const spawning = (measure: boolean): ManagedRuntime.ManagedRuntime<Shell, unknown> => {
  const makeEngine: Machine["makeEngine"] = (choice) =>
    Effect.map(realMachine.makeEngine(choice), (engine) => ({
      ...engine,
      start: (spec) => engine.start({ ...spec, measure }),
    }))
  return ManagedRuntime.make(
    Layer.provide(layer({ logDir: scratch() }), Layer.succeed(Machine, { ...realMachine, makeEngine })),
  )
}

const costOfMeasuring = async (): Promise<number> => {
  const [on, off] = [spawning(true), spawning(false)]
  const spawnTrue = Shell.use((shell) => shell.run(["/bin/true"]))
  const samples = await interleave(2000, {
    on: () => timed(() => on.runPromise(spawnTrue)),
    off: () => timed(() => off.runPromise(spawnTrue)),
  })
  await Promise.all([on.dispose(), off.dispose()])
  return 100 * (median(samples("on")) / median(samples("off")) - 1)
}

const idleWithLimits = async ({ shell, run }: Subject): Promise<number> => {
  const scope = Scope.makeUnsafe()
  await run(Scope.provide(Effect.replicateEffect(shell.start(["sleep", "120"], { maxMemory: 2 ** 30 }), 200), scope))
  await sleep(10_000)
  // Each of 200 idle jobs comes to be sampled once in 24 seconds, so a shorter window would hit or miss the wave.
  const share = await coreShare(24_000)
  await run(Scope.close(scope, Exit.void))
  return share
}

const lineCount = process.argv[2]
if (lineCount !== undefined) {
  await countLines(supervisor, 1000)
  console.log(String(await addedMemory(() => countLines(supervisor, Number(lineCount)))))
} else {
  const cat = ["cat", ...Array<string>(32).fill(textFile(32))]
  const piping = await compare(
    11,
    () => promisify(execFile)("bash", ["-c", '"$@" | cat | wc -c', "bash", ...cat]),
    async ({ shell, run }) =>
      check(Number(await run(shell.string(pipeline(cat, ["cat"], ["wc", "-c"])))) === 2 ** 30, "1 GiB"),
  )
  const file = join(scratch(), "copy")
  const half = cat.slice(0, 17)
  const writing = await compare(
    11,
    () => {
      const fd = openSync(file, "w")
      return once(spawn("cat", half.slice(1), { stdio: ["ignore", fd, "ignore"] }), "exit").finally(() => closeSync(fd))
    },
    ({ shell, run }) => run(shell.run(half, { stdout: { file } })),
    () => rmSync(file, { force: true }),
  )
  const reading = await compare(
    3,
    async () => {
      for await (const _ of execa("seq", ["1000000"], { buffer: false }));
    },
    (subject) => countLines(subject, 1e6),
  )
  const [forMillion, forTen, forThirty] = [
    inFreshProcess("1000000"),
    inFreshProcess("10000000"),
    inFreshProcess("30000000"),
  ]
  const [measuring, idle, idleOnNode] = [
    await costOfMeasuring(),
    await idleWithLimits(supervisor),
    await idleWithLimits(node),
  ]

  heading("Pipelines, files, lines and usage", "Median milliseconds.")
  table(
    ["", "Peer", "Its time", "`supervisor`", "`node`"],
    ["1 GiB through three stages", "bash", ...piping],
    ["512 MiB to a file", "a child that is given the file", ...writing],
    ["A million lines", "execa's iteration", ...reading],
  )
  table(["Lines", "1,000,000", "10,000,000", "30,000,000"], ["MiB added to the host", forMillion, forTen, forThirty])
  targets(
    ["`supervisor`: rate of a pipeline", piping[0] / piping[1], "at least", 0.9, "x"],
    ["`node`: the same", piping[0] / piping[2], "at least", 0.9, "x"],
    ["`supervisor`: rate to a file", writing[0] / writing[1], "at least", 0.9, "x"],
    ["`node`: the same", writing[0] / writing[2], "at least", 0.9, "x"],
    ["`supervisor`: rate of lines", reading[0] / reading[1], "at least", 2, "x"],
    ["`supervisor`: what measuring adds to a spawn", measuring, "at most", 5, "%"],
    ["`supervisor`: 200 idle jobs with a limit, share of a core", idle, "under", 2, "%"],
    ["`node`: the same", idleOnNode, "under", 2, "%"],
  )
}
await Promise.all([supervisor.close(), node.close()])
