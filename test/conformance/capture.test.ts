import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Deferred, Effect, Fiber, Stream } from "effect"
import { Capture, PtyCapture } from "effect-custody"
import { alive, until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"
import { capture, captureApproved, dataOf, pathOf, pidsIn, program, sh } from "./capture/support.ts"

const ready = { text: "ready" }
const sleeper = "echo ready; exec sleep 30"

onEachEngine((declare) => {
  const test = (name, body) => declare(name, body, { approved: ["/bin/sh", "/bin/cat"], grace: 200 })

  test("raw mode gets each key at once, Ctrl+C too", function* ({ context }) {
    const events = [
      { after: ready, keys: ["Up", "Ctrl+C"] },
      { after: { text: "03" }, input: "q" },
    ]
    const result = yield* program(context, "raw", { events })
    expect(result.screen.text).toBe("ready\n1b\n5b\n41\n03")
    expect(result).toMatchObject({ status: "exited", exitCode: 0, truncated: false, unreached: [] })
  })

  test("arrow keys follow the mode that the program has set", function* () {
    const script = String.raw`stty raw -echo; printf '\033[?1hready'; head -c 3 | od -An -c`
    const result = yield* capture(sh(script, { events: [{ after: ready, keys: ["up"] }] }))
    expect(dataOf(result, "input")).toBe("\x1bOA")
    expect(result.screen.text).toMatch(/033 +O +A/)
  })

  test("canonical mode gets a line, after editing", function* ({ context }) {
    const events = [{ after: ready, input: "abx" }, { keys: ["Backspace", "c", "Enter"] }]
    expect((yield* program(context, "canonical", { events })).screen.text).toBe("ready\nabc\nb'abc\\n'")
  })

  test("with echo off, input is recorded and not shown", function* ({ context }) {
    const result = yield* program(context, "password", { events: [{ after: { text: "password:" }, input: "abcde\r" }] })
    expect(result.screen.text).toBe("password:\n5 characters")
    expect(dataOf(result, "input")).toBe("abcde\r")
  })

  test("wide and combining characters survive being split across reads", function* ({ context }) {
    const TEXT = "中文e\u0301😀|"
    const result = yield* program(context, "trickle", { env: { TEXT } })
    expect(dataOf(result)).toBe(TEXT)
    expect(result.screen).toMatchObject({ text: TEXT, cursor: { row: 0, col: 8 } })
  })

  test("bytes that are not UTF-8 survive, in a file too", function* ({ folder }) {
    yield* Capture.save(yield* capture(sh(String.raw`printf 'a\377\376b\344'`)), join(folder, "c.json"))
    const { frames } = yield* Capture.load(join(folder, "c.json"))
    const bytes = frames.map(({ data, base64 }) => (base64 ? Buffer.from(base64, "base64") : Buffer.from(data)))
    expect(Buffer.concat(bytes).toString("hex")).toBe("61fffe62e4")
  })

  test("the program sees a resize", function* ({ context }) {
    const events = [{ after: { text: "40x10" }, resize: { cols: 100, rows: 30 } }]
    const result = yield* program(context, "resize", { cols: 40, rows: 10, events })
    expect(result.screen).toMatchObject({ text: "was 40x10\nnow 100x30", cols: 100, rows: 30 })
    expect(result).toMatchObject({ cols: 40, rows: 10 })
  })

  test("Ctrl+C interrupts, and later events are never reached", function* () {
    const events = [
      { at: 20, input: "hello\r" },
      { after: { text: "hello" }, keys: ["Ctrl+C"] },
      { at: 25_000, input: "x" },
      { marker: "late" },
    ]
    const result = yield* capture({ executable: "/bin/cat", events })
    expect(result).toMatchObject({ status: "signaled", signal: "SIGINT", truncated: false, unreached: [2, 3] })
    expect(result.frames[0]).toMatchObject({ type: "input", data: "hello\r" })
    const times = result.frames.map(({ at }) => at)
    expect(times).toEqual(times.toSorted((a, b) => a - b))
    expect(times[0]).toBeGreaterThanOrEqual(20)
  })

  test("each termination signal is reported as itself", function* ({ folder }) {
    for (const signal of ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGKILL"]) {
      const result = yield* capture({ executable: "/bin/cat", cwd: folder, events: [{ signal }] })
      expect(result).toMatchObject({ status: "signaled", signal, truncated: false })
      expect(result).not.toHaveProperty("exitCode")
      expect(result.frames.at(-1)).toMatchObject({ type: "signal", signal })
    }
  })

  test("a handled signal leaves the program's own exit code", function* () {
    const script = "trap 'echo bye; exit 7' USR1; (trap '' USR1; echo ready; exec sleep 30) & wait"
    const result = yield* capture(sh(script, { events: [{ after: ready, signal: "SIGUSR1" }] }))
    expect(result).toMatchObject({ status: "exited", exitCode: 7, screen: { text: "ready\nbye" } })
  })

  test("each wait for a text starts after the last match", function* () {
    const script = "stty -echo; for n in 1 2; do echo '>'; read x; echo $x; done"
    const events = [
      { after: { text: ">" }, input: "a\r" },
      { after: { text: ">" }, input: "b\r" },
      { after: { text: ">" } },
    ]
    const result = yield* capture(sh(script, { events }))
    expect(result.unreached).toEqual([2])
    const second = result.frames.findLastIndex(({ type }) => type === "input")
    expect(dataOf({ frames: result.frames.slice(0, second) })).toBe(">\r\na\r\n>\r\n")
  })

  test("a marker after the last words of a program is reached", function* () {
    const result = yield* capture(sh("echo done", { events: [{ after: { text: "done" }, marker: "end" }] }))
    expect(result.unreached).toEqual([])
    expect(result.frames.at(-1)).toMatchObject({ type: "marker", label: "end" })
  })

  test("a stop after a still screen gives a whole capture", function* () {
    const result = yield* capture(sh(sleeper, { events: [{ after: { ...ready, quietMs: 50 }, stop: true }] }))
    expect(result).toMatchObject({ status: "stopped", stopReason: "requested", truncated: false, unreached: [] })
    expect(result.durationMs).toBeGreaterThanOrEqual(50)
  })

  test("a line that the terminal would cut ends the capture, and is not recorded as typed", function* () {
    const result = yield* capture({ executable: "/bin/cat", events: [{ input: "x".repeat(6000) }] })
    expect(result).toMatchObject({ status: "stopped", truncated: true, unreached: [0], frames: [] })
    expect(result.warnings.join()).toContain("canonical mode")
  })

  const bounds = [
    ["duration", { durationMs: 150 }, "while :; do echo tick; sleep 0.02; done"],
    ["idle", { idleMs: 150 }, sleeper],
    ["frames", { frames: 3 }, "while :; do echo tick; sleep 0.01; done"],
    ["bytes", { bytes: 1000 }, "yes 中"],
  ] as const
  for (const [limit, limits, script] of bounds) {
    test(`the ${limit} limit stops the program, and marks the partial capture`, function* () {
      const result = yield* capture(sh(script, { limits, events: [{ after: { text: "never" }, input: "x" }] }))
      expect(result).toMatchObject({ status: "stopped", stopReason: "limit", limit, truncated: true, unreached: [0] })
      if (limit === "frames") expect(result.frames).toHaveLength(3)
      if (limit === "bytes") expect(dataOf(result)).toBe("中\r\n".repeat(200))
    })
  }

  test("output that just fits is not truncated, and one byte more is", function* () {
    expect(yield* capture(sh("printf 1234", { limits: { bytes: 4 } }))).toMatchObject({ truncated: false })
    const cut = yield* capture(sh("printf 1中", { limits: { bytes: 3 } }))
    expect(cut).toMatchObject({ limit: "bytes", truncated: true, frames: [{ data: "1" }] })
  })

  test("output before a crash is kept", function* () {
    const result = yield* capture(sh("printf partial; kill -KILL $$"))
    expect(result).toMatchObject({ status: "signaled", signal: "SIGKILL", screen: { text: "partial" } })
  })

  test("descendants end with the program, and with a limit", function* () {
    const children = `trap '' HUP TERM; sleep 30 & echo pid $!; sleep 30 & echo pid $!`
    const left = yield* capture(sh(children))
    expect(left.warnings.map((warning) => /behind|SIGKILL/.exec(warning)[0])).toEqual(["behind", "behind", "SIGKILL"])
    const events = [{ after: { text: "ready" }, input: "x".repeat(200) }]
    const limited = yield* capture(sh(`${children}; echo ready; wait`, { events, limits: { bytes: 100 } }))
    expect(limited).toMatchObject({ limit: "bytes", unreached: [0] })
    const pids = pidsIn(dataOf(left) + dataOf(limited))
    expect(pids.map(alive)).toEqual([false, false, false, false])
  })

  test("an interruption stops the tree, and a slow reader has had every frame", function* ({ folder, jobs }) {
    const frames: Array<unknown> = []
    const release = yield* Deferred.make<void>()
    const onFrame = (frame) => Effect.map(Deferred.await(release), () => void frames.push(frame))
    const script = "trap '' HUP; sleep 30 & echo pid $!; read x; echo pid $$; : >printed; wait"
    const events = [{ after: { text: "\n" }, input: "\r" }]
    const fiber = yield* Effect.forkChild(capture(sh(script, { cwd: folder, events }), { onFrame }))
    yield* until(() => existsSync(join(folder, "printed")))
    const interruption = yield* Effect.forkChild(Fiber.interrupt(fiber))
    yield* until(Effect.map(jobs.list(), ([job]) => job.stopReason === "interrupted"))
    yield* Deferred.succeed(release, undefined)
    yield* Fiber.join(interruption)
    expect(pidsIn(dataOf({ frames })).map(alive)).toEqual([false, false])
  })

  test("the stream gives each frame as it comes, and then the capture", function* ({ jobs }) {
    const pty = yield* PtyCapture
    const all = yield* Stream.runCollect(pty.stream(sh("read x; echo got $x", { events: [{ input: "a\r" }] })))
    expect(all.at(-1)).toMatchObject({ type: "end", capture: { exitCode: 0, frames: all.slice(0, -1) } })

    const early = pty
      .stream(sh("echo pid $$; exec sleep 30"), { owner: "me" })
      .pipe(Stream.takeUntil(({ data }) => data.includes("\n")))
    expect(pidsIn(dataOf({ frames: yield* Stream.runCollect(early) })).map(alive)).toEqual([false])
    expect(yield* jobs.list({ owner: "me" })).toMatchObject([{ kind: "capture", stopReason: "interrupted" }])
    expect(yield* Effect.flip(Stream.runDrain(pty.stream({ executable: "/bin/ls" })))).toMatchObject({
      reason: "NotApproved",
    })
  })

  test("vim edits a file", function* ({ context, folder }) {
    const result = yield* captureApproved({
      executable: pathOf(context, "vim"),
      args: ["-u", "NONE", "-i", "NONE", "-N", "-n", "note.txt"],
      cwd: folder,
      events: [
        { after: { screen: "note.txt" }, input: "ihello from vim" },
        { after: { screen: "hello from vim" }, keys: ["Escape"] },
        { after: { quietMs: 100 }, input: ":wq" },
        // In insert mode, vim briefly draws the last byte of a terminal's answer that it has only half read.
        { after: { screen: ":wq" }, marker: "typed" },
        { keys: ["Enter"] },
      ],
    })
    expect(result.exitCode).toBe(0)
    expect(readFileSync(join(folder, "note.txt"), "utf8")).toBe("hello from vim\n")
    const typed = yield* Capture.screenAt(result, result.frames.find(({ type }) => type === "marker").at)
    expect(typed.alternate).toBe(true)
    expect(typed.lines.slice(0, 2)).toEqual(["hello from vim", "~"])
  })

  test("top draws its table, and quits", function* ({ context }) {
    const events = [{ after: { screen: "COMMAND" }, input: "q" }]
    const result = yield* captureApproved({ executable: pathOf(context, "top"), cols: 120, events })
    expect(result).toMatchObject({ exitCode: 0, unreached: [] })
    const drawn = yield* Capture.screenAt(result, result.frames.find(({ type }) => type === "input").at)
    expect(drawn.text).toMatch(/PID .*COMMAND/)
  })

  test("one scenario, ten times under load, compares equal each time", function* ({ shell }) {
    const busy = ["/bin/sh", "-c", "while :; do :; done"]
    yield* Effect.forEach([1, 2], () => shell.start(busy, { timeout: "1 minute" }))
    const script = String.raw`printf '\033[1mname?\033[0m '; read name; seq 1 300; echo "hi $name"; read x; stty size; exec sleep 30`
    const scenario = sh(script, {
      events: [
        { after: { text: "name? " }, input: "中\r" },
        { after: { text: "hi 中\n" }, resize: { cols: 50, rows: 10 } },
        { keys: ["Enter"] },
        { after: { text: "10 50\n" }, stop: true },
      ],
    })
    const [first, ...others] = yield* Effect.forEach(Array(10).fill(scenario), (one) => capture(one), {
      concurrency: 5,
    })
    for (const other of others) expect(yield* Capture.compare(first, other)).toEqual({ equal: true })
    expect(first.screen.text).toMatch(/300\nhi 中\n\n10 50$/)
  })
})
