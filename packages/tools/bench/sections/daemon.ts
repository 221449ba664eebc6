// Jobs in the daemon, against `child_process` and against the same work in this process.
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { Stream } from "effect"
import * as Remote from "effect-custody/remote"
import { heading, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { check, open, type Subject, textFile } from "../subjects.ts"

process.env.XDG_RUNTIME_DIR = scratch()
const local = await open("supervisor")
const daemon = await open("supervisor", (options) => Remote.layer({ ...options, daemon: true }))

const echo = async ({ shell, run }: Subject): Promise<void> =>
  check((await run(shell.run(["/bin/echo", "hi"]))).stdout === "hi\n", "hi")

const runs = {
  peer: () => timed(() => promisify(execFile)("/bin/echo", ["hi"])),
  local: () => timed(() => echo(local)),
  daemon: () => timed(() => echo(daemon)),
}
await interleave(500, runs)
const running = await interleave(1000, runs)

/** Median milliseconds, here and through the daemon. */
const compare = async (work: (subject: Subject) => Promise<void>): Promise<readonly [number, number]> => {
  const samples = await interleave(7, {
    local: () => timed(() => work(local)),
    daemon: () => timed(() => work(daemon)),
  })
  return [median(samples("local")), median(samples("daemon"))]
}

const cat = ["cat", ...Array<string>(16).fill(textFile(32))]
const bytes = await compare(async ({ shell, run }) =>
  check((await run(Stream.runSum(Stream.map(shell.stream(cat), ({ length }) => length)))) === 2 ** 29, "512 MiB"),
)
const lines = await compare(async ({ shell, run }) =>
  check((await run(Stream.runCount(shell.lines(["seq", "1000000"])))) === 1e6, "every line"),
)

const [peer, here, there] = [median(running("peer")), median(running("local")), median(running("daemon"))]
heading("Through the daemon", "Median milliseconds, on the supervisor.")
table(
  ["", "`execFile`", "In this process", "Through the daemon"],
  ["`/bin/echo hi`", peer, here, there],
  ["`stream` of 512 MiB", "", ...bytes],
  ["`lines` of a million", "", ...lines],
)
targets(
  ["A run, against `execFile`", there / peer, "at most", 1, "x"],
  ["Rate of a stream, against the local one", bytes[0] / bytes[1], "at least", 0.25, "x"],
  ["Rate of lines, likewise", lines[0] / lines[1], "at least", 0.25, "x"],
)
await Promise.all([local.close(), daemon.close()])
