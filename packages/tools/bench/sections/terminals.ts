// Terminals: their rate, what they cost when idle, what a flood does to the others, and how soon a binding is released.
import { setTimeout as sleep } from "node:timers/promises"
import { Effect } from "effect"
import { spawn } from "node-pty"
import type { Job } from "effect-custody"
import { addedMemory, coreShare, heading, interleave, median, quantile, table, targets, timed } from "../measure.ts"
import { open, type Subject, textFile } from "../subjects.ts"

const mebibytes = 16
const file = textFile(mebibytes)
/** The terminal turns the newline of each 64-byte line into two bytes. */
const expectedBytes = (mebibytes * 2 ** 20 * 65) / 64

const withTerminals = <A>(
  { terminals, run }: Subject,
  commands: ReadonlyArray<ReadonlyArray<string>>,
  work: (jobs: ReadonlyArray<Job>) => Promise<A>,
): Promise<A> =>
  Effect.forEach(commands, (command) => terminals.start(command, { pty: true })).pipe(
    Effect.flatMap((jobs) => Effect.promise(() => work(jobs))),
    Effect.scoped,
    run,
  )

const rateOf = async (copy: () => Promise<number>): Promise<{ readonly rate: number; readonly lost: number }> => {
  let bytes = 0
  const time = await timed(async () => (bytes = await copy()))
  return { rate: mebibytes / (time / 1000), lost: expectedBytes - bytes }
}

const byRun =
  ({ shell, run }: Subject) =>
  async (): Promise<number> =>
    (await run(shell.run(["cat", file], { pty: true }))).bytes

const byTerminal = (subject: Subject) => (): Promise<number> =>
  withTerminals(subject, [["cat", file]], async ([job]) =>
    job === undefined ? 0 : (await subject.run(job.wait)).bytes,
  )

const byNodePty = (): Promise<number> =>
  new Promise((resolve) => {
    let bytes = 0
    const terminal = spawn("cat", [file], {})
    terminal.onData((data) => (bytes += data.length))
    terminal.onExit(() => resolve(bytes))
  })

/** Percent of one core. */
const idleCost = (subject: Subject): Promise<number> =>
  withTerminals(
    subject,
    Array.from({ length: 200 }, () => ["cat"]),
    async () => {
      gc?.()
      await sleep(1500)
      return coreShare(4000)
    },
  )

/** Types lines at `cat` for this long, and gives the milliseconds until each came back. */
const echoTimes = (subject: Subject, duration: number): Promise<ReadonlyArray<number>> =>
  withTerminals(subject, [["cat"]], async ([job]) => {
    const times: Array<number> = []
    for (const end = performance.now() + duration; job !== undefined && performance.now() < end; await sleep(10)) {
      const text = `line ${times.length}.`
      const { cursor } = await subject.run(job.info)
      times.push(await timed(() => subject.run(Effect.andThen(job.write(`${text}\r`), job.waitFor({ text, cursor })))))
    }
    return times
  })

const underFlood = (subject: Subject): Promise<{ readonly echo: number; readonly growth: number }> =>
  withTerminals(subject, [["yes", "a line of a flood, of an ordinary length"]], async () => {
    await sleep(2000)
    let times: ReadonlyArray<number> = []
    const growth = await addedMemory(async () => (times = await echoTimes(subject, 4000)))
    return { echo: quantile(times, 0.99), growth }
  })

/** Milliseconds from SIGKILL of the leader to the release of a resource that is bound to its job. */
const releaseTime = (subject: Subject): Promise<number> =>
  withTerminals(subject, [["sleep", "30"]], async ([job]) => {
    if (job === undefined) return NaN
    const { promise, resolve } = Promise.withResolvers<void>()
    await subject.run(job.bind(Effect.addFinalizer(() => Effect.sync(resolve))))
    return timed(() => (process.kill(job.pid, "SIGKILL"), promise))
  })

const [supervisor, node] = [await open("supervisor"), await open("node")]

const copiers = {
  "node-pty, only counting bytes": byNodePty,
  "`supervisor`, `shell.run`": byRun(supervisor),
  "`supervisor`, `terminals.start`": byTerminal(supervisor),
  "`node`, `shell.run`": byRun(node),
  "`node`, `terminals.start`": byTerminal(node),
}
const copies = await interleave(
  5,
  Object.fromEntries(Object.entries(copiers).map(([name, copy]) => [name, () => rateOf(copy)])),
)
const rate = (name: string): number => median(copies(name).map(({ rate }) => rate))
const lost = (name: string): number => copies(name).reduce((sum, { lost }) => sum + lost, 0)
const againstNodePty = (name: keyof typeof copiers): number => rate(name) / rate("node-pty, only counting bytes")

const releases = await interleave(200, { supervisor: () => releaseTime(supervisor), node: () => releaseTime(node) })

const behaviour = async (name: "supervisor" | "node", subject: Subject) => ({
  name: `\`${name}\``,
  release: quantile(releases(name), 0.99),
  idle: await idleCost(subject),
  ...(await underFlood(subject)),
})
const engines = [await behaviour("supervisor", supervisor), await behaviour("node", node)]
await Promise.all([supervisor.close(), node.close()])

heading("Terminals", `\`cat\` writes ${mebibytes} MiB of text to a PTY, five times.`)
table(["", "MiB/s", "Bytes lost"], ...Object.keys(copiers).map((name) => [name, rate(name), lost(name)]))
targets(
  ["`supervisor`, `shell.run`, against node-pty", againstNodePty("`supervisor`, `shell.run`"), "at least", 1, "x"],
  ["the same with `terminals.start`", againstNodePty("`supervisor`, `terminals.start`"), "at least", 1, "x"],
  ...engines.flatMap(
    ({ name, release, idle, echo, growth }) =>
      [
        [`${name}: death to release of a binding, 99th percentile`, release, "under", 100, " ms"],
        [`${name}: 200 idle terminals, share of a core`, idle, "under", 1, "%"],
        [`${name}: echo beside a flooding terminal, 99th percentile`, echo, "under", 100, " ms"],
        [`${name}: growth of memory in 4 s of that flood`, growth, "under", 16, " MiB"],
      ] as const,
  ),
)
