// Commands that run to their end, and the stop of one that does not.
import { execFile, execFileSync, spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { promisify, stripVTControlCharacters } from "node:util"
import { Effect, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { colouredText, lastLine, MiB, plainText, scratch, type Text } from "../inputs.ts"
import { check, timed } from "../measure.ts"
import type { Cells, Row } from "../ways.ts"

export const outputOf = async (file: string, ...args: ReadonlyArray<string>): Promise<string> =>
  (await promisify(execFile)(file, args, { maxBuffer: Infinity })).stdout

/** The work, and then a check that its text ends so. */
export const ending = <E, R>(end: string, work: Effect.Effect<string, E, R>): Effect.Effect<void, E, R> =>
  Effect.map(work, (text) => check(text.slice(-100).trimEnd().endsWith(end), end))

/** A command through `shell.run`, and through each other way in. */
const running = (file: string, args: ReadonlyArray<string>, end: string): Required<Omit<Cells, "pairs">> => ({
  plain: async () => void (await outputOf(file, ...args)),
  services: ({ shell }) =>
    Effect.succeed(
      ending(
        end,
        Effect.map(shell.run([file, ...args]), ({ stdout }) => stdout),
      ),
    ),
  spawner: (spawner) => ending(end, spawner.string(ChildProcess.make(file, args))),
  cli: ["run", "--", file, ...args],
  mcp: async (call) => () => call("shell", { command: [file, ...args].join(" ") }, end),
})

const manyRuns = (): Cells => {
  const { plain, services, spawner } = running("/bin/echo", ["hi"], "hi")
  const many = <E, R>(work: Effect.Effect<unknown, E, R>): Effect.Effect<void, E, R> =>
    Effect.replicateEffect(work, 400, { concurrency: 8, discard: true })
  return {
    plain: () => Effect.runPromise(many(Effect.promise(plain))),
    services: (all) => Effect.map(services(all), many),
    spawner: (one) => many(spawner(one)),
  }
}

/** What a person reads of the output: no escapes, and no secrets. */
const displayed = ({ file }: Text, secrets: ReadonlyArray<string>): Cells => ({
  plain: async () => {
    const masked = secrets.reduce((text, secret) => text.replaceAll(secret, "***"), await outputOf("cat", file))
    stripVTControlCharacters(masked.slice(-MiB))
  },
  services: ({ shell }) =>
    Effect.succeed(
      ending(
        lastLine,
        Effect.map(shell.run(["cat", file], { secrets }), ({ text }) => text),
      ),
    ),
})

const inSession = (): Cells => {
  const venv = scratch()
  const activate = `source ${venv}/bin/activate`
  execFileSync("python3", ["-m", "venv", "--without-pip", venv])
  return {
    plain: async () => void (await outputOf("bash", "--norc", "-c", `${activate}; echo hi`)),
    services: Effect.fnUntraced(function* ({ shell }) {
      const session = yield* shell.session()
      yield* session.exec(activate)
      return ending("hi", session.string("echo hi"))
    }),
    mcp: async (call) => {
      await call("shell", { command: activate, session: "main" }, "result")
      return () => call("shell", { command: "echo hi", session: "main" }, "hi")
    },
  }
}

const stopping = (): Cells => {
  const script = "sleep 30 & sleep 30 & echo up; wait"
  /** Times the closing of the scope in which the tree has come up. */
  const closing = <E>(output: Stream.Stream<Uint8Array, E>): Effect.Effect<number, E> =>
    Stream.runHead(Stream.map(output, () => performance.now())).pipe(
      Effect.map((began) => performance.now() - (began._tag === "Some" ? began.value : NaN)),
    )
  return {
    plain: async () => {
      const child = spawn("bash", ["--norc", "-c", script], { detached: true })
      await once(child.stdout, "data")
      return timed(() => (process.kill(-(child.pid ?? NaN)), once(child, "close")))
    },
    services: ({ shell }) => Effect.succeed(closing(shell.stream(script))),
    spawner: (spawner) =>
      closing(
        Stream.unwrap(
          Effect.map(spawner.spawn(ChildProcess.make("bash", ["--norc", "-c", script])), ({ stdout }) => stdout),
        ),
      ),
  }
}

export const commands: ReadonlyArray<Row> = [
  { title: "`run` of `/bin/echo hi`", peer: "`execFile`", cells: () => running("/bin/echo", ["hi"], "hi") },
  { title: "400 of those, 8 at once", peer: "`execFile`", cells: manyRuns },
  {
    title: "`run` of 8 MiB in colour",
    peer: "`execFile`",
    cells: () => running("cat", [colouredText(8 * MiB).file], lastLine),
  },
  {
    title: "The same, for its `text` with ten secrets masked",
    peer: "`execFile`, `replaceAll`",
    cells: () =>
      displayed(
        colouredText(8 * MiB),
        Array.from({ length: 10 }, () => randomUUID()),
      ),
  },
  {
    title: "`string` of the script `echo hi`",
    peer: "`execFile` of bash",
    cells: () => ({
      ...running("bash", ["--norc", "-c", "echo hi"], "hi"),
      services: ({ shell }) => Effect.succeed(ending("hi", shell.string("echo hi"))),
      cli: ["run", "-c", "echo hi"],
      mcp: async (call) => () => call("shell", { command: "echo hi" }, "hi"),
    }),
  },
  {
    title: "`string` of 8 MiB",
    peer: "`execFile`",
    cells: () => {
      const { file } = plainText(8 * MiB)
      return {
        ...running("cat", [file], lastLine),
        services: ({ shell }) => Effect.succeed(ending(lastLine, shell.string(["cat", file]))),
      }
    },
  },
  { title: "`echo hi` in a session with a venv", peer: "bash that sources it", cells: inSession },
  { title: "The stop of a tree of three", peer: "`kill` of a group", cells: stopping },
]
