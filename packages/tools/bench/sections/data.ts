// The data channels, each against the plainest Node program that does the same work.
import { spawn } from "node:child_process"
import { randomBytes, randomUUID } from "node:crypto"
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Readable } from "node:stream"
import { pipeline } from "node:stream/promises"
import { Effect, Stream } from "effect"
import { addedMemory, heading, inFreshProcess, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { check, open, type Subject, textFile } from "../subjects.ts"

const size = 256 * 2 ** 20
const trips = 2000

const randomFile = join(scratch(), "random")
writeFileSync(randomFile, randomBytes(size / 8))
const inputs = { text: textFile(32), "random bytes": randomFile }

const [supervisor, node] = [await open("supervisor"), await open("node")]

type Work = () => Promise<unknown>

/** The same work by Node alone, and by the library with these secrets. */
interface Row {
  readonly title: string
  readonly target: number
  readonly plain: Work
  readonly ours: (subject: Subject, secrets: ReadonlyArray<string>) => Work
}

const checkSize = <E>(stream: Stream.Stream<Uint8Array, E>): Effect.Effect<void, E> =>
  Effect.map(
    Stream.runFold(
      stream,
      () => 0,
      (sum, { length }) => sum + length,
    ),
    (sum) => check(sum === size, "every byte"),
  )

const bulkRows = (kind: string, file: string): ReadonlyArray<Row> => {
  const files = Array.from({ length: 8 }, () => file)
  const bytes = readFileSync(file)
  const chunks = Array.from({ length: size / 65_536 }, (_, index) => (index * 65_536) % bytes.length).map((start) =>
    bytes.subarray(start, start + 65_536),
  )
  const reading = async (): Promise<void> => {
    let sum = 0
    for await (const chunk of spawn("cat", files).stdout) sum += chunk.length
    check(sum === size, "every byte")
  }
  return [
    {
      title: `\`shell.stream\` of ${kind}`,
      target: 1.25,
      plain: reading,
      ours:
        ({ shell, run }, secrets) =>
        () =>
          run(checkSize(shell.stream(["cat", ...files], { secrets }))),
    },
    {
      title: `\`job.stdout\` of ${kind}`,
      target: 1.35,
      plain: reading,
      ours:
        ({ shell, run }, secrets) =>
        () =>
          run(
            Effect.scoped(Effect.flatMap(shell.start(["cat", ...files], { secrets }), (job) => checkSize(job.stdout))),
          ),
    },
    {
      title: `a Stream of ${kind} as \`stdin\``,
      target: 1.15,
      plain: () => {
        const child = spawn("wc", ["-c"])
        return Promise.all([pipeline(Readable.from(chunks), child.stdin), child.stdout.toArray(), once(child, "close")])
      },
      ours:
        ({ shell, run }, secrets) =>
        () =>
          run(shell.string(["wc", "-c"], { secrets, stdin: Stream.fromIterable(chunks, { chunkSize: 1 }) })),
    },
  ]
}

const roundTrips: Row = {
  title: `${trips.toLocaleString("en-US")} round trips of a line through \`cat\``,
  target: 1.3,
  plain: () => {
    const child = spawn("cat")
    let left = trips
    child.stdout.on("data", () => (--left > 0 ? child.stdin.write("a line\n") : child.stdin.end()))
    child.stdin.write("a line\n")
    return once(child, "close")
  },
  ours:
    ({ shell, run }, secrets) =>
    () =>
      Effect.gen(function* () {
        const job = yield* shell.start(["cat"], { secrets })
        let left = trips
        yield* job.write("a line\n")
        yield* Stream.runForEach(job.lines, () => (--left > 0 ? job.write("a line\n") : job.endInput))
        check(left === 0, "every line")
      }).pipe(Effect.scoped, run),
}

const rows = [...Object.entries(inputs).flatMap(([kind, file]) => bulkRows(kind, file)), roundTrips]
const secrets = Array.from({ length: 10 }, () => randomUUID())

const measure = async ({ title, target, plain, ours }: Row, index: number) => {
  const works = { plain, supervisor: ours(supervisor, []), secrets: ours(supervisor, secrets), node: ours(node, []) }
  const times = await interleave(
    15,
    Object.fromEntries(Object.entries(works).map(([name, work]) => [name, () => timed(work)])),
  )
  const ratio = (name: keyof typeof works): number => median(times(name)) / median(times("plain"))
  const memory = ["plain", "ours"].map((who) => inFreshProcess(`${index}`, who))
  return { title, target, ratio, cells: [median(times("plain")), ratio("secrets"), ratio("node"), ...memory] }
}

const [only, who] = process.argv.slice(2)
const row = rows[Number(only)]
if (row === undefined) {
  const measured = []
  for (const [index, row] of rows.entries()) measured.push(await measure(row, index))
  heading(
    "Data",
    "Our time over that of `for await` on a child's stdout, of `stream.pipeline` into `wc -c`, and of a `data` handler. " +
      "Bulk is 256 MiB, and input comes 64 KiB at a time.",
  )
  targets(...measured.map(({ title, target, ratio }) => [title, ratio("supervisor"), "at most", target, "x"] as const))
  table(
    [
      "Work",
      "Node alone, ms",
      "With ten secrets",
      "On the `node` engine",
      "MiB that Node alone adds",
      "MiB that we add",
    ],
    ...measured.map(({ title, cells }) => [title, ...cells]),
  )
} else {
  await supervisor.run(supervisor.shell.run(["true"]))
  console.log(String(await addedMemory(who === "plain" ? row.plain : row.ours(supervisor, []))))
}
await Promise.all([supervisor.close(), node.close()])
