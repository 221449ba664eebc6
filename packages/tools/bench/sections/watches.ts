// What waits for ports, large or many secrets, and writes that nobody reads cost the host.
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, Fiber, Redacted } from "effect"
import { listProc, readProc } from "../../../custody/src/engine/procfs.ts"
import { cellsOf, cpuMillis, type Load, loadHead, loadOf } from "../load.ts"
import { heading, table, targets } from "../measure.ts"
import { check, type EngineName, engineNames, open } from "../subjects.ts"

const [jobs, seconds] = [200, 24]

const server = createServer((socket) => socket.on("error", () => {}).unref())
  .listen(0, "127.0.0.1")
  .unref()
await once(server, "listening")
const { port } = server.address() as AddressInfo

/** Holds ten connections to that server, and never listens. */
const holder = [
  "bash",
  "-c",
  `for _ in {1..10}; do exec {fd}<>/dev/tcp/127.0.0.1/${port}; done; echo up; exec sleep 300`,
]

/** Milliseconds of CPU that this process's descendants have used: the helper, its keepers and the idle jobs. */
const cpuBelow = (pid: number): number =>
  (listProc(`${pid}/task`) ?? [])
    .flatMap((task) => readProc(`${pid}/task/${task}/children`)?.match(/\d+/g) ?? [])
    .reduce(
      (sum, child) => sum + Number.parseInt(readProc(`${child}/schedstat`) ?? "0") / 1e6 + cpuBelow(Number(child)),
      0,
    )

const ports = async (engine: EngineName): Promise<{ engine: string; share: number; begin: Load; list: Load }> => {
  const { terminals, run, close } = await open(engine)
  const start = Effect.tap(terminals.start(holder), (job) => Effect.andThen(job.waitFor({ text: "up" }), job.detach))
  const started = await run(Effect.scoped(Effect.replicateEffect(start, jobs, { concurrency: 4 })))
  const list = await loadOf(() => run(terminals.list()))
  const waits: Array<Fiber.Fiber<unknown, unknown>> = []
  const begin = await loadOf(async () => {
    for (const job of started) waits.push(await run(Effect.forkDetach(job.waitFor({ port: "any" }))))
    await sleep(2000)
  })
  const used = (): number => cpuBelow(process.pid) + cpuMillis()
  const before = used()
  await sleep(seconds * 1000)
  const share = (used() - before) / (seconds * 10)
  check(
    waits.every((wait) => wait.pollUnsafe() === undefined),
    "every wait to go on",
  )
  await run(Fiber.interruptAll(waits))
  await close()
  return { engine: `\`${engine}\``, share, begin, list }
}

const shares = []
for (const engine of engineNames) shares.push(await ports(engine))

const { terminals, run, close } = await open("supervisor")

/** Writes the secrets to `cat`, which echoes them. */
const echoing = (secrets: ReadonlyArray<string>): Promise<Load> =>
  loadOf(() =>
    Effect.gen(function* () {
      const job = yield* terminals.start(["cat"])
      for (const secret of secrets) yield* job.write(Redacted.make(`${secret}\n`))
      yield* job.endInput
      check((yield* job.wait).cursor === "[REDACTED]\n".length * secrets.length, "only masks")
    }).pipe(Effect.scoped, run),
  )

const token = (length: number): string => randomBytes(length * 0.75).toString("base64")
const tokens = (count: number): ReadonlyArray<string> => Array.from({ length: count }, () => token(32))

await echoing([token(20_000), ...tokens(50)])
const pairs = [
  ["a secret of 100 kB", await echoing([token(100_000)]), "a secret of 1 MB", await echoing([token(1_000_000)])],
  ["100 kB of one letter", await echoing(["x".repeat(1e5)]), "1 MB of one letter", await echoing(["x".repeat(1e6)])],
  ["200 secrets", await echoing(tokens(200)), "2,000 secrets", await echoing(tokens(2000))],
] as const

const mebibyte = "x".repeat(2 ** 20)
const unread = await loadOf(() =>
  Effect.gen(function* () {
    const job = yield* terminals.start(["sleep", "300"])
    yield* Effect.replicateEffect(Effect.timeoutOption(job.write(mebibyte), 1), 150)
  }).pipe(Effect.scoped, run),
)
await close()

const loads: ReadonlyArray<readonly [string, Load]> = [
  ...shares.flatMap(
    ({ engine, begin, list }) =>
      [
        [`${engine}: beginning ${jobs} port waits`, begin],
        [`${engine}: \`list()\` of ${jobs}`, list],
      ] as const,
  ),
  ...pairs.flatMap(
    ([small, a, large, b]) =>
      [
        [small, a],
        [large, b],
      ] as const,
  ),
  ["150 unread writes of 1 MiB", unread],
]

heading(
  "Watches, secrets and input",
  `The ${jobs} jobs each hold ten connections, and the share of a core counts the keepers too, over ${seconds} seconds. ` +
    "Secrets are written to `cat` as `Redacted` values, and masked in its echo.",
)
table(["Work", ...loadHead], ...loads.map(([what, load]) => [what, ...cellsOf(load)]))
targets(
  ...shares.map(
    ({ engine, share }) => [`${engine}: a core's share for ${jobs} port waits`, share, "under", 5, "%"] as const,
  ),
  ...pairs.map(
    ([small, a, large, b]) => [`Cost of ${large} against ${small}`, b.cpu / a.cpu, "at most", 12, "x"] as const,
  ),
  ["Longest stall", Math.max(...loads.map(([, { stall }]) => stall)), "at most", 50, " ms"],
)
