// Streams, input, pipelines and files.
import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { closeSync, openSync, rmSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { Readable } from "node:stream"
import { pipeline as pipeStreams } from "node:stream/promises"
import { Effect, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { pipeline } from "effect-custody"
import { colouredText, MiB, plainText, randomFiles, scratch } from "../inputs.ts"
import { check, timed } from "../measure.ts"
import type { Cells, Row } from "../ways.ts"
import { ending, outputOf } from "./commands.ts"

const totalling = <E, R>(size: number, stream: Stream.Stream<Uint8Array, E, R>): Effect.Effect<void, E, R> =>
  Effect.map(Stream.runSum(Stream.map(stream, ({ length }) => length)), (sum) => check(sum === size, "every byte"))

const streaming = (size: number, from: "shell" | "job"): Cells => {
  const files = randomFiles(size)
  const plain = async (): Promise<void> => {
    let sum = 0
    for await (const chunk of spawn("cat", files).stdout) sum += chunk.length
    check(sum === size, "every byte")
  }
  if (from === "shell")
    return {
      plain,
      services: ({ shell }) => Effect.succeed(totalling(size, shell.stream(["cat", ...files]))),
      cli: ["run", "--", "cat", ...files],
    }
  return {
    plain,
    services: ({ shell }) =>
      Effect.succeed(Effect.flatMap(shell.start(["cat", ...files]), ({ stdout }) => totalling(size, stdout))),
    spawner: (spawner) =>
      Effect.flatMap(spawner.spawn(ChildProcess.make("cat", files)), ({ stdout }) => totalling(size, stdout)),
  }
}

const readingLines = (size: number): Cells => {
  const { file, lines } = plainText(size)
  const counting = <E>(stream: Stream.Stream<string, E>): Effect.Effect<void, E> =>
    Effect.map(Stream.runCount(stream), (count) => check(count === lines, "every line"))
  return {
    plain: async () => {
      let count = 0
      for await (const _ of createInterface({ input: spawn("cat", [file]).stdout })) count++
      check(count === lines, "every line")
    },
    services: ({ shell }) => Effect.succeed(counting(shell.lines(["cat", file]))),
    spawner: (spawner) => counting(spawner.streamLines(ChildProcess.make("cat", [file]))),
  }
}

const writing = (size: number): Cells => {
  const chunk = randomBytes(Math.min(size, 65_536))
  const chunks = Array<Uint8Array>(size / chunk.length).fill(chunk)
  const stdin = Stream.fromIterable(chunks, { chunkSize: 1 })
  return {
    plain: async () => {
      const child = spawn("wc", ["-c"])
      await Promise.all([pipeStreams(Readable.from(chunks), child.stdin), child.stdout.toArray(), once(child, "close")])
    },
    services: ({ shell }) => Effect.succeed(ending(`${size}`, shell.string(["wc", "-c"], { stdin }))),
    spawner: (spawner) => ending(`${size}`, spawner.string(ChildProcess.make("wc", ["-c"], { stdin }))),
  }
}

const roundTrips = (trips: number): Cells => {
  const line = Buffer.from("a line\n")
  /** Sends a line, and then the next for each answer. */
  const conversing = <A, E>(answers: Stream.Stream<A, E>, send: Effect.Effect<unknown, Error>) =>
    Effect.andThen(
      send,
      Stream.runForEach(Stream.take(answers, trips), () => send),
    )
  return {
    plain: async () => {
      const child = spawn("cat")
      let left = trips
      child.stdout.on("data", () => (--left > 0 ? child.stdin.write(line) : child.stdin.end()))
      child.stdin.write(line)
      await once(child, "close")
    },
    services: ({ shell }) =>
      Effect.succeed(Effect.flatMap(shell.start(["cat"]), (job) => conversing(job.lines, job.write(line)))),
    spawner: Effect.fnUntraced(function* (spawner) {
      const child = yield* spawner.spawn(ChildProcess.make("cat", [], { stdin: { stream: "pipe", endOnDone: false } }))
      yield* conversing(child.stdout, Stream.run(Stream.succeed(line), child.stdin))
    }),
  }
}

const piping = (size: number): Cells => {
  const files = randomFiles(size)
  const stages = ChildProcess.make("cat", files).pipe(
    ChildProcess.pipeTo(ChildProcess.make("cat", [])),
    ChildProcess.pipeTo(ChildProcess.make("wc", ["-c"])),
  )
  return {
    plain: async () => void (await outputOf("bash", "--norc", "-c", 'cat "$@" | cat | wc -c', "bash", ...files)),
    services: ({ shell }) =>
      Effect.succeed(ending(`${size}`, shell.string(pipeline(["cat", ...files], ["cat"], ["wc", "-c"])))),
    spawner: (spawner) => ending(`${size}`, spawner.string(stages)),
  }
}

const toFile = (size: number): Cells => {
  const files = randomFiles(size)
  const file = join(scratch(), "copy")
  const afresh = (copy: () => Promise<unknown>): Promise<number> => timed(copy).finally(() => rmSync(file))
  return {
    plain: () =>
      afresh(() => {
        const fd = openSync(file, "w")
        return once(spawn("cat", files, { stdio: ["ignore", fd, "ignore"] }), "exit").finally(() => closeSync(fd))
      }),
    services: ({ shell }) => {
      const copy = shell.exec(["cat", ...files], { stdout: { file } })
      return Effect.succeed(Effect.promise(() => afresh(() => Effect.runPromise(copy))))
    },
  }
}

const echoing = (size: number): Cells => {
  const { file } = colouredText(size)
  return {
    plain: async () => {
      const child = spawn("cat", [file])
      createInterface({ input: child.stdout }).on("line", (line) => process.stdout.write(`test | ${line}\n`))
      await once(child, "close")
    },
    services: ({ shell }) => Effect.succeed(Effect.asVoid(shell.exec(["cat", file], { echo: "test" }))),
  }
}

/** The rows of one piece of work, on a small input and on a large one. */
export const sized = (
  title: (size: string) => string,
  peer: string,
  mebibytes: number,
  cells: (size: number) => Cells,
): ReadonlyArray<Row> => [
  { title: title("4 KiB"), peer, cells: () => cells(4096) },
  { title: title(`${mebibytes} MiB`), peer, cells: () => cells(mebibytes * MiB) },
]

export const data: ReadonlyArray<Row> = [
  ...sized(
    (size) => `\`stream\` of ${size}`,
    "`for await`",
    256,
    (size) => streaming(size, "shell"),
  ),
  ...sized(
    (size) => `A job's \`stdout\` of ${size}`,
    "`for await`",
    256,
    (size) => streaming(size, "job"),
  ),
  ...sized((size) => `\`lines\` of ${size}`, "readline", 8, readingLines),
  ...sized((size) => `A Stream of ${size} as \`stdin\``, "`stream.pipeline`", 256, writing),
  { title: "One round trip through `cat`", peer: "a `data` handler", cells: () => roundTrips(1) },
  { title: "2,000 round trips", peer: "a `data` handler", cells: () => roundTrips(2000) },
  ...sized((size) => `A pipeline of ${size}`, "bash", 256, piping),
  ...sized((size) => `${size} to a file`, "`spawn` with the file", 256, toFile),
  ...sized((size) => `\`echo\` of ${size} in colour`, "readline", 8, echoing),
]
