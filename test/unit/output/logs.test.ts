import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { TestClock } from "effect/testing"
import { vi } from "vitest"
import { makeFakeEngine } from "effect-custody/testing"
import { scratch } from "../../support/machine.ts"
import { random } from "../../support/random.ts"
import { fakeTest, servicesOn, withServices } from "../../support/services.ts"
import { readStat } from "../../../packages/custody/src/engine/procfs.ts"
import { Shell } from "../../../packages/custody/src/index.ts"
import { Log } from "../../../packages/custody/src/output/log/Log.ts"

vi.mock("node:fs", async (original) => {
  const real = await original<typeof fs>()
  return { ...real, writeSync: vi.fn(real.writeSync) }
})

const lines = (count) => Array.from({ length: count }, (_, i) => `line ${i}\n`).join("")

fakeTest(
  "reads of any size give each kept byte once, and count the rest",
  function* ({ shell, processes }) {
    const { below, list, pick } = random(5)
    for (let run = 0; run < 40; run++) {
      const job = yield* shell.start(["x"])
      let [written, cursor, got, dropped] = [Buffer.alloc(0), 0, 0, 0]
      const readSome = Effect.fnUntraced(function* () {
        const read = yield* job.read({ cursor, maxBytes: 16 + below(3000) })
        expect(read.cursor - cursor).toBe(read.data.length + read.droppedBytes)
        if (read.droppedBytes === 0) expect(written.subarray(cursor, read.cursor).equals(read.data)).toBe(true)
        if (dropped + read.droppedBytes === 0) expect(read.text).not.toMatch(/[\uFFFD[m]/)
        ;[cursor, got, dropped] = [read.cursor, got + read.data.length, dropped + read.droppedBytes]
        return read.ended
      })
      for (let step = 0; step < 10; step++) {
        const bytes = Buffer.from(list(pick([20, 1500]), () => pick(["a", "中", "\x1b[31m", "\n"])).join(""))
        const cut = below(bytes.length)
        written = Buffer.concat([written, bytes])
        processes[run].write(bytes.subarray(0, cut))
        yield* readSome()
        processes[run].write(bytes.subarray(cut))
      }
      processes[run].exit(0)
      yield* job.wait
      for (let reads = 0; !(yield* readSome()); reads++) expect(reads).toBeLessThan(1000)
      expect(got + dropped).toBe(written.length)
    }
  },
  { limits: { logBytes: 4096 } },
)

fakeTest("the last lines and a search come from the log", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  processes[0].write(`${lines(30000)}\x1b[31mlast\x1b[0m`)
  expect((yield* job.tail(2)).text).toBe("line 29999\nlast")
  expect((yield* job.tail(20000)).text.slice(0, 11)).toBe("line 10001\n")
  expect((yield* job.tail(1e6)).text.slice(0, 7)).toBe("line 0\n")
  const first = yield* job.search(/^line \d999$/g, { limit: 2 })
  expect([first.matches.map(({ text }) => text), first.more]).toEqual([["line 1999", "line 2999"], true])
  expect((yield* job.read({ cursor: first.matches[1].cursor, maxBytes: 9 })).text).toBe("line 2999")
  expect((yield* job.search(/^line \d999$/, { cursor: first.cursor })).matches).toHaveLength(7)
  expect((yield* job.search("last")).matches).toMatchObject([{ text: "last" }])
  const { cursor } = yield* job.search("lasting")
  processes[0].write("ing\n")
  expect((yield* job.search("lasting", { cursor })).matches).toHaveLength(1)
  expect((yield* Effect.flip(job.read({ cursor: 1e9 }))).field).toBe("cursor")
})

fakeTest(
  "a late reader of the stream is told what was dropped",
  function* ({ shell, processes }) {
    const job = yield* shell.start(["x"])
    processes[0].write(lines(5000))
    const { droppedBytes } = yield* job.stop()
    const [head, tail] = (yield* Stream.mkString(Stream.decodeText(job.output))).split(
      `\n[... ${droppedBytes} bytes omitted ...]\n`,
    )
    expect(lines(5000).slice(0, head.length) + lines(5000).slice(head.length + droppedBytes)).toBe(head + tail)
  },
  { limits: { logBytes: 4096 } },
)

fakeTest("a full disk is a diagnostic, and the newest output is kept", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"], { log: true })
  processes[0].write("first\n")
  vi.mocked(fs.writeSync).mockImplementationOnce(() => {
    throw Object.assign(new Error("full"), { code: "ENOSPC" })
  })
  processes[0].write(lines(300_000))
  processes[0].exit(0)
  const [result, read] = [yield* job.wait, yield* job.read()]
  expect(result).toMatchObject({
    exitCode: 0,
    diagnostics: [expect.stringContaining("ENOSPC")],
    droppedBytes: read.droppedBytes,
  })
  expect(read.text).toMatch(/^first\n\n\[\.\.\. \d+ bytes omitted[^]*line 299999\n$/)
  expect(read.data.length + read.droppedBytes).toBe(result.bytes)
})

fakeTest(
  "the tail of a small log stays readable if the disk is full at the end",
  function* ({ shell, processes }) {
    const job = yield* shell.start(["x"])
    processes[0].write(lines(1000))
    vi.mocked(fs.writeSync).mockImplementationOnce(() => {
      throw Object.assign(new Error("full"), { code: "ENOSPC" })
    })
    const { diagnostics, logPath } = yield* job.stop()
    expect([diagnostics, fs.readdirSync(dirname(logPath)).length]).toEqual([[expect.stringContaining("ENOSPC")], 1])
    expect((yield* job.tail(1)).text).toBe("line 999\n")
  },
  { limits: { logBytes: 1024 } },
)

it.live("a log that must shrink while its tail is being joined is closed whole, and once", () =>
  Effect.map(scratch, (folder) => {
    const [path, onClose] = [join(folder, "log"), vi.fn()]
    const log = new Log({ path: () => path, charge: () => {}, share: () => Infinity, onClose }, 400_000, () => {})
    log.append(Buffer.from(lines(35_000)))
    log.joinNext()
    log.shed()
    log.close()
    expect([fs.readFileSync(path, "utf8") === lines(35_000), onClose.mock.calls.length]).toEqual([true, 1])
  }),
)

const writes = (process) =>
  Effect.as(
    Effect.sync(() => process.write("x".repeat(1000))),
    0,
  )

fakeTest(
  "the oldest logs go when all are over the cap, or too old",
  function* ({ shell }) {
    const paths = []
    const run = Effect.map(shell.run(["x"]), ({ logPath }) => paths.push(logPath))
    yield* Effect.replicateEffect(run, 4)
    expect(paths.map(fs.existsSync)).toEqual([false, true, true, true])
    yield* Effect.andThen(TestClock.adjust("8 days"), run)
    expect(fs.readdirSync(dirname(paths[0]))).toHaveLength(1)
  },
  { log: true, limits: { totalLogBytes: 3500 }, script: { program: writes } },
)

it.live("even a host that lives for one command expires the old logs of dead hosts, and nothing else", () =>
  Effect.gen(function* () {
    const logDir = yield* scratch
    const dead = spawnSync("true").pid
    const birth = readStat(process.ppid)?.start ?? 0
    const names = {
      recent: `20260101T000000Z-${dead}-5-abcdef1-job-a-1.log`,
      running: `20260101T000000Z-${process.ppid}-${birth}-abcdef1-job-b-1.log`,
      unknownBirth: `20260101T000000Z-${process.ppid}-0-abcdef1-job-c-1.log`,
      otherThread: `20260101T000000Z-${process.pid}-${readStat(process.pid)?.start ?? 0}-abcdef1-job-d-1.log`,
      ...(process.platform === "linux" && {
        reusedPid: `20260101T000000Z-${process.ppid}-${birth + 1}-abcdef1-job-e-1.log`,
        restartedContainer: `20260101T000000Z-${process.pid}-1-abcdef1-job-f-1.log`,
      }),
      foreign: "20260101-notes.log",
      expired: `20260102T000000Z-${dead}-5-abcdef1-job-a-2.log`,
    }
    for (const [kind, name] of Object.entries(names)) {
      fs.writeFileSync(join(logDir, name), "x")
      if (kind !== "recent") fs.utimesSync(join(logDir, name), 0, 0)
    }
    yield* withServices(servicesOn({ logDir }), function* ({ shell }) {
      yield* shell.run("true")
    })
    const kept = Object.keys(names).filter((kind) => fs.existsSync(join(logDir, names[kind])))
    expect(kept).toEqual(["recent", "running", "unknownBirth", "otherThread", "foreign"])
  }),
)

it.live("a host that builds a layer for each command keeps within the cap, and spares a layer that is open", () =>
  Effect.gen(function* () {
    const logDir = yield* scratch
    const services = () => makeFakeEngine({ program: writes }).layer({ logDir, limits: { totalLogBytes: 2500 } })
    const run = Shell.use((shell) => Effect.map(shell.run(["x"]), ({ logPath }) => logPath))
    const paths = [yield* Effect.provide(run, yield* Layer.build(services()))]
    for (let count = 0; count < 5; count++) paths.push(yield* Effect.provide(run, services()))
    const kept = paths.map(fs.existsSync)
    expect([kept[0], kept.at(-1), kept.filter(Boolean).length]).toEqual([true, true, 3])
  }),
)
