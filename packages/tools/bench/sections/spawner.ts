// The drop-in layer against Effect's own, through the same interface.
import { Effect, ManagedRuntime, Stream } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { layerWith } from "effect-custody/spawner"
import { heading, interleave, median, table, targets, timed } from "../measure.ts"
import { check, effectNode, textFile } from "../subjects.ts"

type Spawner = ChildProcessSpawner.ChildProcessSpawner["Service"]
type Work = (spawner: Spawner) => Effect.Effect<void, Error>

const [stock, supervisor, node] = ["stock layer", "`supervisor` engine", "`node` engine"] as const
type Name = typeof stock | typeof supervisor | typeof node

const runtimes = {
  [stock]: effectNode,
  [supervisor]: ManagedRuntime.make(layerWith({ engine: "supervisor" })),
  [node]: ManagedRuntime.make(layerWith({ engine: "node" })),
}

/** Median milliseconds. */
const measure = async (rounds: number, work: Work): Promise<(name: Name) => number> => {
  const on = (name: Name) => (): Promise<number> =>
    timed(() => runtimes[name].runPromise(ChildProcessSpawner.ChildProcessSpawner.use(work)))
  const samples = await interleave(rounds, { [stock]: on(stock), [supervisor]: on(supervisor), [node]: on(node) })
  return (name) => median(samples(name))
}

const spawnTrue: Work = (spawner) => Effect.asVoid(spawner.string(ChildProcess.make("/bin/true", [])))

const mebibytes = 256
const cat = ChildProcess.make("cat", Array<string>(mebibytes / 32).fill(textFile(32)))

const streaming =
  (command: ChildProcess.Command): Work =>
  (spawner) =>
    Stream.unwrap(Effect.map(spawner.spawn(command), ({ stdout }) => stdout)).pipe(
      Stream.runFold(
        () => 0,
        (total, { length }) => total + length,
      ),
      Effect.map((total) => check(total === mebibytes * 2 ** 20, "every byte to arrive")),
    )

await measure(150, spawnTrue)
const spawning = await measure(300, spawnTrue)
const reading = await measure(15, streaming(cat))
const piping = await measure(9, streaming(ChildProcess.pipeTo(cat, ChildProcess.make("cat", []))))
await Promise.all([runtimes[supervisor].dispose(), runtimes[node].dispose()])

const rate = (millis: number): number => mebibytes / (millis / 1000)

heading("The drop-in spawner", `The same Effect programs on each layer. \`cat\` writes ${mebibytes} MiB to a Stream.`)
table(
  ["", "`/bin/true`, ms", "`cat`, MiB/s", "`cat` piped to `cat`, MiB/s"],
  ...[stock, supervisor, node].map((name) => [name, spawning(name), rate(reading(name)), rate(piping(name))]),
)
targets(
  ["`supervisor` time per spawn, against stock", spawning(supervisor) / spawning(stock), "at most", 0.6, "x"],
  ["`supervisor` rate of a stream, against stock", reading(stock) / reading(supervisor), "at least", 1, "x"],
  ["`supervisor` rate of a pipeline, against stock", piping(stock) / piping(supervisor), "at least", 1.5, "x"],
)
