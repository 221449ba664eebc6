// Seeded property tests of both decoders, and a short run of the fuzzer.
import { spawnSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { need, scratch } from "../../../test/support/machine.ts"
import { random } from "../../../test/support/random.ts"
import { Command, frame, signalFrame, startFrame } from "../../custody/src/engine/supervisor/commands.ts"
import { makeDecoder } from "../../custody/src/engine/supervisor/events.ts"
import { compile } from "../compile.ts"
import { linux } from "./support.ts"

describe("the decoder of events", () => {
  const { below, list, pick, bytes, damage } = random(1)
  const word = () => pick([0, 1, below(2 ** 32), 2 ** 32 - 1])

  /** Each gives a frame and what it means. */
  const samples = [
    (token = `t${word()}`) => [frame(1, [], token), { _tag: "Hello", token }],
    (pid = 2 + below(4e6)) => [frame(2, [pid]), { _tag: "Forked", pid }],
    (startTime = word(), input = word()) => [frame(3, [startTime, input]), { _tag: "Started", startTime, input }],
    (errno = 1 + below(133)) => [frame(4, [errno]), { _tag: "Failed", errno }],
    (fd = pick([1, 2, 4]), data = Buffer.from([0, ...bytes(300)])) => [
      frame(fd === 4 ? 16 : 4 + fd, [], data),
      { _tag: "Output", fd, bytes: data.toString("hex") },
    ],
    (fd = pick([1, 2, 4])) => [frame(7, [fd]), { _tag: "Ended", fd }],
    (fd = pick([0, 3]), taken = below(2)) => [frame(8, [fd, taken]), { _tag: "Written", fd, taken: taken === 1 }],
    (exitCode = below(256), signal = below(65), stage = below(9)) => [
      frame(9, [exitCode, signal, stage]),
      { _tag: "Exited", exitCode, signal, stage },
    ],
    (seconds = word(), size = word()) => [
      frame(13, [seconds, 2000, size]),
      { _tag: "Used", cpu: seconds * 1000 + 2, largest: size * 1024 },
    ],
    (keeper = word(), inode = word()) => [
      frame(14, [1, keeper, 7, inode]),
      { _tag: "Piped", fd: 1, keeper, descriptor: 7, inode },
    ],
    () => [frame(10, [1]), { _tag: "Emptied", hasReleased: true }],
    (words = list(40, word)) => [frame(11, words), { _tag: "Reply", words }],
  ]

  const joinOutput = (events) =>
    events.reduce((joined, event) => {
      const last = joined.at(-1)
      if (event._tag !== "Output" || last?._tag !== "Output" || last.fd !== event.fd) return [...joined, event]
      return joined.with(-1, { ...last, bytes: last.bytes + event.bytes })
    }, [])

  /** Lends the decoder pieces of at most this size, and wipes each afterwards. */
  const decode = (stream, largest) => {
    const events = []
    const feed = makeDecoder((event) =>
      events.push(event.bytes ? { ...event, bytes: event.bytes.toString("hex") } : event),
    )
    for (let offset = 0; offset < stream.length;) {
      const piece = Buffer.from(stream.subarray(offset, (offset += 1 + below(largest))))
      feed(piece)
      piece.fill(0xee)
    }
    return joinOutput(events)
  }

  it("gives back what was encoded, however it is cut", () => {
    for (let round = 0; round < 500; round++) {
      const chosen = list(12, () => pick(samples)())
      const stream = Buffer.concat(chosen.map(([encoded]) => encoded))
      expect(decode(stream, pick([1, 7, 500]))).toEqual(joinOutput(chosen.map(([, event]) => event)))
    }
  })

  it("makes the same of damaged input however it is cut, and says nothing after a fault", () => {
    let faults = 0
    for (let round = 0; round < 2000; round++) {
      const stream = Buffer.concat(list(6, () => pick([damage, (same) => same])(pick(samples)()[0])))
      const events = decode(stream, 1e9)
      expect(decode(stream, 5)).toEqual(events)
      expect(events.slice(0, -1).filter(({ _tag }) => _tag === "Fault")).toEqual([])
      if (events.at(-1)?._tag === "Fault") faults++
    }
    expect(faults).toBeGreaterThan(500)
  })

  it("refuses an oversized event from its header alone", () => {
    for (let type = 0; type < 18; type++) {
      expect(decode(Buffer.from(Uint32Array.of(type, (8 << 20) + 4).buffer), 8)).toMatchObject([{ _tag: "Fault" }])
    }
  })
})

describe.runIf(linux)("the decoder of commands", () => {
  const { below, list, pick, bytes, damage } = random(2)
  const text = () => list(12, () => pick(["a", " ", "=", "\n", "é", "中", "😀"])).join("")
  const pids = () => list(9, () => below(2 ** 22))
  const hex = (words) => Buffer.from(Uint32Array.from(words).buffer).toString("hex")
  const quoted = (strings) => strings.map((string) => ` <${string}>`).join("")

  const described = (type, { cols = 0, rows = 0, fd = 0, on = 0, signal = 0, target = 0, rest = "" } = {}) =>
    `${type} size ${cols} ${rows} fd ${fd} on ${on} signal ${signal} target ${target} rest ${rest}`

  const start = () => {
    const [cols, rows, grace, umask, file, cwd] = [
      below(65536),
      below(65536),
      below(2 ** 31),
      below(512),
      text(),
      text(),
    ]
    const opened = { path: text(), inode: below(2 ** 32), append: true }
    const [io, modes, output] = pick([
      [{ _tag: "Pipes", fds: [0, 9, 2] }, "658/3 0 0", opened],
      [{ _tag: "Pty", cols, rows }, `333/3 ${cols} ${rows}`],
      [{ _tag: "Pipes", fds: ["input", "output", "stdout"] }, "112/3 0 0"],
      [{ _tag: "Pipes", fds: ["ignore", "ignore", "output", "input", "output"] }, "001/5 0 0"],
    ])
    const words = () => [text(), ...list(5, text)]
    const [argv, pipeTo] = [words(), io.fds?.length !== 3 ? [] : list(4, words)]
    const stages = [argv, ...pipeTo]
    const [uid, gid] = [below(2 ** 31), below(2 ** 31)]
    const env = Object.fromEntries(list(5, (_, index) => [`V${index}`, text()]))
    const strings = `${quoted([output?.path ?? "", cwd])} |${quoted(Object.entries(env).map((pair) => pair.join("=")))}`
    const programs = stages.map((one, index) => ` <${file}${index}> |${quoted(one)}`).join("")
    const spec = { argv, pipeTo, cwd, env, grace, io, uid, gid, stopSignal: "SIGINT" }
    return [
      startFrame(
        spec,
        stages.map((_, index) => file + index),
        umask,
        [undefined, output],
      ),
      `${described(1)} ${grace} ${umask} ${modes} 2 ${uid} ${gid} ${output?.inode ?? 0}${strings}${programs}`,
    ]
  }

  const samples = [
    start,
    start,
    (fd = pick([0, 3]), data = Buffer.from([0, ...bytes(99)])) => [
      frame(2, [fd], data),
      described(2, { fd, rest: data.toString("hex") }),
    ],
    (fd = pick([0, 3])) => [frame(Command.endInput, [fd]), described(3, { fd })],
    (fd = pick([1, 2, 4]), on = below(2)) => [frame(Command.flow, [fd, on]), described(4, { fd, on })],
    (cols = below(65536), rows = below(65536)) => [frame(Command.resize, [cols, rows]), described(5, { cols, rows })],
    (signal = below(65), target = below(3)) => [
      signalFrame(signal, ["leader", "group", "tree"][target]),
      described(8, { signal, target }),
    ],
    (signal = below(65), to = pids()) => [signalFrame(signal, to), described(8, { signal, target: 3, rest: hex(to) })],
    (released = pids()) => [frame(Command.release, released), described(10, { rest: hex(released) })],
    (on = below(2)) => [frame(Command.hold, [on]), described(11, { on })],
    (on = below(2)) => [frame(Command.pipe, [on]), described(13, { on })],
    (type = Command[pick(["take", "widen"])], fd = below(5)) => [frame(type, [fd]), described(type, { fd })],
    (type = Command[pick(["terminalModes", "members", "drain", "close"])]) => [frame(type), described(type)],
  ]

  const build = Effect.fnUntraced(function* (context, name, sanitizers) {
    need(context, "clang")
    const folder = yield* scratch
    const files = [`fixtures/${name}.c`, "../src/protocol.c"].map((path) => join(import.meta.dirname, path))
    const flags = ["-g", `-fsanitize=${sanitizers}`, "-fno-sanitize-recover=all"]
    expect(compile("clang", [...flags, ...files, "-o", join(folder, name)])).toBeUndefined()
    return { folder, program: join(folder, name) }
  })

  it.live("gives back what the host encoded, and refuses or survives the rest, under the sanitizers", (context) =>
    Effect.gen(function* () {
      const { program } = yield* build(context, "describe", "address,undefined")
      const decode = (frames) => {
        const { status, stdout, stderr } = spawnSync(program, { input: Buffer.concat(frames), maxBuffer: 1e8 })
        expect({ status, stderr: stderr.toString() }).toEqual({ status: 0, stderr: "" })
        return stdout.toString().split("\0").slice(0, -1)
      }
      const reframe = (encoded, change) => frame(encoded.readUInt32LE(0), [], change(encoded.subarray(8)))

      const valid = Array.from({ length: 2000 }, () => pick(samples)())
      expect(decode(valid.map(([encoded]) => encoded))).toEqual(valid.map(([, meaning]) => meaning))

      // Only input can be a byte longer or shorter and still make sense.
      const exact = valid.map(([encoded]) => encoded).filter((encoded) => encoded[0] !== Command.input)
      const longer = exact.map((encoded) => reframe(encoded, (payload) => Buffer.from([...payload, 0])))
      const shorter = exact.filter(({ length }) => length > 8).map((one) => reframe(one, (all) => all.subarray(0, -1)))
      expect(new Set(decode([...longer, ...shorter, frame(0), frame(16)]))).toEqual(new Set(["refused"]))

      const damaged = Array.from({ length: 10_000 }, () => reframe(pick(valid)[0], damage))
      expect(decode(damaged)).toHaveLength(damaged.length)
    }),
  )

  it.live("withstands the fuzzer", (context) =>
    Effect.gen(function* () {
      const { folder, program } = yield* build(context, "fuzz", "fuzzer,address,undefined")
      const corpus = yield* scratch
      for (const [index, sample] of samples.entries()) {
        const [encoded] = sample()
        writeFileSync(join(corpus, `${index}`), Buffer.from([encoded[0], ...encoded.subarray(8)]))
      }
      const runs = process.env.FUZZ_RUNS ?? "300000"
      const { status, stderr } = spawnSync(program, ["-seed=1", `-runs=${runs}`, "-max_len=512", corpus], {
        cwd: folder,
      })
      expect(stderr.toString()).toContain(`Done ${runs} runs`)
      expect(status).toBe(0)
    }),
  )
})
