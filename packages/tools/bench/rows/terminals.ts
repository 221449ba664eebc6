// Terminals, and what reads them: waits, searches, screens and captures.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFile } from "node:fs/promises"
import { connect } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { stripVTControlCharacters } from "node:util"
import { Effect } from "effect"
import { freePort } from "../../freePort.ts"
import { colouredText, fileOf, lastLine, plainText } from "../inputs.ts"
import { check } from "../measure.ts"
import { captureOf, onPty, screenOf } from "../plainPty.ts"
import type { Cells, Row } from "../ways.ts"
import { ending } from "./commands.ts"
import { sized } from "./data.ts"

const onTerminal = (argv: ReadonlyArray<string>, end: string): Cells => ({
  plain: async () => {
    let output = ""
    await onPty(argv, (data) => (output += data))
    // Reading it makes one string of the pieces, as our check does. node-pty may lose the end, so nothing is checked.
    output.endsWith(end)
  },
  services: ({ shell }) =>
    Effect.succeed(
      ending(
        end,
        Effect.map(shell.run(argv, { pty: true }), ({ stdout }) => stdout),
      ),
    ),
  cli: ["run", "--pty", "--", ...argv],
  mcp: async (call) => () => call("terminal_start", { command: argv.join(" "), pty: true, wait: { text: end } }, end),
})

const typing = (): Cells => {
  const keys = { text: "a_line\n", wait: { text: "a-line" } }
  const argv = ["timeout", "--foreground", "300", "sed", "-u", "s/_/-/"]
  let terminal: Promise<import("node-pty").IPty> | undefined
  return {
    plain: async () => {
      const pty = await (terminal ??= import("node-pty").then(({ spawn }) => spawn("timeout", argv.slice(1), {})))
      const { promise, resolve } = Promise.withResolvers<void>()
      const listener = pty.onData((data) => data.includes(keys.wait.text) && resolve())
      pty.write(keys.text)
      await promise
      listener.dispose()
    },
    services: ({ terminals }) =>
      Effect.map(terminals.start(argv, { pty: true }), (job) =>
        Effect.asVoid(Effect.andThen(job.write(keys.text), job.expect(keys.wait))),
      ),
    mcp: async (call) => {
      await call("terminal_start", { command: argv.join(" "), pty: true, name: "sed" }, "result")
      return () => call("terminal_write", { id: "sed", ...keys }, keys.wait.text)
    },
  }
}

const waitingForText = (size: number): Cells => {
  const { file } = colouredText(size)
  return {
    plain: async () => {
      const child = spawn("cat", [file])
      let tail = ""
      for await (const text of child.stdout.setEncoding("utf8"))
        if ((tail = tail.slice(-100) + stripVTControlCharacters(text)).includes(lastLine)) break
    },
    services: ({ terminals }) =>
      Effect.succeed(Effect.asVoid(terminals.start(["cat", file], { pty: false, ready: { text: lastLine } }))),
    mcp: async (call) => () => call("terminal_start", { command: `cat ${file}`, wait: { text: lastLine } }, lastLine),
  }
}

const waitingForPort = (): Cells => {
  const server = Effect.map(freePort, (port) => ({
    port,
    args: ["-e", `net.createServer().listen(${port}, "127.0.0.1"); setTimeout(process.exit, 30000)`],
  }))
  const accepts = (port: number): Promise<boolean> => {
    const socket = connect(port, "127.0.0.1")
    return once(socket, "connect").then(
      () => Boolean(socket.destroy()),
      () => false,
    )
  }
  return {
    plain: async () => {
      const { port, args } = await Effect.runPromise(server)
      const child = spawn(process.execPath, args)
      while (!(await accepts(port))) await sleep(10)
      child.kill()
      await once(child, "close")
    },
    services: ({ terminals }) =>
      Effect.succeed(
        Effect.flatMap(server, ({ port, args }) =>
          Effect.asVoid(terminals.start([process.execPath, ...args], { pty: false, ready: { port } })),
        ),
      ),
  }
}

const searching = (size: number): Cells => {
  const { file } = plainText(size)
  const pattern = /^All d\w+/
  return {
    plain: async () => {
      check((await readFile(file, "utf8")).split("\n").filter((line) => pattern.test(line)).length === 1, "a match")
    },
    services: Effect.fnUntraced(function* ({ shell }) {
      const job = yield* shell.start(["cat", file])
      yield* job.wait
      return Effect.map(job.search(pattern), ({ matches }) => check(matches.length === 1, "a match"))
    }),
  }
}

const readingScreen = (size: number): Cells => {
  const argv = ["cat", colouredText(size).file]
  return {
    plain: async () => void (await screenOf(argv)),
    services: ({ terminals }) =>
      Effect.succeed(
        Effect.gen(function* () {
          const job = yield* terminals.start(argv, { pty: true })
          yield* job.wait
          check((yield* job.screen).text.endsWith(lastLine), "the last line")
        }),
      ),
  }
}

const capturing = (size: number): Cells => {
  const scenario = { executable: "/bin/cat", args: [colouredText(size).file] }
  const argv = [scenario.executable, ...scenario.args]
  return {
    plain: async () => void (await captureOf(argv)),
    services: ({ pty }) =>
      Effect.succeed(
        ending(
          lastLine,
          Effect.map(pty.capture(scenario), ({ screen }) => screen.text),
        ),
      ),
    cli: ["capture", fileOf(JSON.stringify(scenario)), "--approve", scenario.executable],
    mcp: async (call) => () => call("pty_capture", { command: argv.join(" ") }, lastLine),
  }
}

export const terminals: ReadonlyArray<Row> = [
  { title: "`/bin/echo hi` on a PTY", peer: "node-pty", cells: () => onTerminal(["/bin/echo", "hi"], "hi") },
  {
    title: "8 MiB in colour on a PTY",
    peer: "node-pty",
    cells: () => onTerminal(["cat", colouredText(8 * 2 ** 20).file], lastLine),
  },
  { title: "A typed line and its answer", peer: "node-pty", cells: typing },
  ...sized((size) => `A wait for text after ${size}`, "`stripVTControlCharacters`, `includes`", 8, waitingForText),
  { title: "A wait for a server's port", peer: "`connect` every 10 ms", cells: waitingForPort },
  ...sized((size) => `\`search\` of ${size}`, "`readFile`, `filter`", 8, searching),
  ...sized((size) => `The screen after ${size}`, "node-pty, xterm", 8, readingScreen),
  ...sized((size) => `A capture of ${size}`, "node-pty, xterm", 4, capturing),
]
