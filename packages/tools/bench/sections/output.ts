// 1 GiB of output: how fast it reaches the log, and how much memory that takes.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { createWriteStream, rmSync } from "node:fs"
import { join } from "node:path"
import { pipeline } from "node:stream/promises"
import { addedMemory, heading, inFreshProcess, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { check, open, type Subject, textFile } from "../subjects.ts"

const [only, given] = process.argv.slice(2)
const files = Array.from({ length: 32 }, () => "").fill(given ?? textFile(32))
const [supervisor, node] = [await open("supervisor"), await open("node")]
const secrets = Array.from({ length: 10 }, () => randomUUID())

const logged =
  ({ shell, run }: Subject, secrets: ReadonlyArray<string>) =>
  (inputs: ReadonlyArray<string>): Promise<number> =>
    timed(async () => {
      const { bytes } = await run(shell.run(["cat", ...inputs], { secrets }))
      check(inputs !== files || bytes === 2 ** 30, "every byte to be counted")
    })

const copy = join(scratch(), "copy")

const works = {
  "Node pipe to a file": async (inputs: ReadonlyArray<string>): Promise<number> => {
    const time = await timed(() =>
      pipeline(spawn("cat", inputs).stdout, createWriteStream(copy, { highWaterMark: 4 << 20 })),
    )
    rmSync(copy)
    return time
  },
  "`supervisor` engine": logged(supervisor, []),
  "`supervisor` engine, ten secrets": logged(supervisor, secrets),
  "`node` engine": logged(node, []),
  "`node` engine, ten secrets": logged(node, secrets),
}

if (only === undefined) {
  const names = Object.keys(works)
  const times = await interleave(
    3,
    Object.fromEntries(Object.entries(works).map(([name, work]) => [name, () => work(files)])),
  )
  const rate = (name: string): number => 1024 / (median(times(name)) / 1000)
  const memory = new Map(names.map((name) => [name, inFreshProcess(name, files[0] ?? "")]))
  const ratio = (name: keyof typeof works): number => rate(name) / rate("Node pipe to a file")
  const added = (name: keyof typeof works): number => memory.get(name) ?? NaN

  heading("Output", "`cat` writes 1 GiB of text. The library runs it with `shell.run` and its default caps.")
  table(["", "MiB/s", "MiB added to the host"], ...names.map((name) => [name, rate(name), memory.get(name) ?? NaN]))
  targets(
    ["`supervisor` rate against the pipe", ratio("`supervisor` engine"), "at least", 1, "x"],
    ["the same with ten secrets", ratio("`supervisor` engine, ten secrets"), "at least", 0.5, "x"],
    ["`supervisor` memory", added("`supervisor` engine"), "under", 64, " MiB"],
    ["`node` memory", added("`node` engine"), "under", 64, " MiB"],
  )
} else {
  for (const [name, work] of Object.entries(works)) {
    if (name !== only) continue
    await work(["/dev/null"])
    console.log(String(await addedMemory(() => work(files))))
  }
}
await Promise.all([supervisor.close(), node.close()])
