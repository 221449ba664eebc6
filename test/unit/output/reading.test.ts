// What reads, searches and waits make of a job's output.
import { Worker } from "node:worker_threads"
import { readdirSync, readFileSync } from "node:fs"
import { dirname } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { vi } from "vitest"
import { fakeTest } from "../../support/services.ts"
import { Feed } from "../../../packages/custody/src/output/Feed.ts"

const numbered = (count) => Array.from({ length: count }, (_, i) => `line ${i}\n`).join("")

for (const pty of [false, true]) {
  fakeTest(`a redrawn block is read as its last drawing, on ${pty ? "a PTY" : "pipes"}`, function* (services) {
    const job = yield* services.shell.start(["x"], { pty })
    const [process] = services.processes
    const block = (frame) => Array.from({ length: 8 }, (_, task) => `task ${task}: ${frame}%\r\n`).join("")
    process.write(block(0))
    for (let frame = 1; frame <= 200; frame++) {
      process.write(`\x1b[8A\x1b[J${frame === 100 ? "warning: old\r\n" : ""}${block(frame)}`)
    }
    const text = `warning: old\n${block(200).replaceAll("\r", "")}`
    expect(yield* job.waitFor({ text: "task 3: 57%" })).toMatchObject({ match: "task 3: 57%", output: text })
    expect([(yield* job.read()).text, (yield* job.tail(9)).text]).toEqual([text, text])
    expect((yield* job.search("task 7")).matches).toMatchObject([{ text: "task 7: 200%" }])
    const [warning] = (yield* job.search("warning")).matches
    expect((yield* job.read({ cursor: warning.cursor })).text).toBe(text)
    process.exit(0)
    expect((yield* job.wait).text).toBe(text)
  })
}

fakeTest("a wait matches what moves have drawn, also once it is overwritten", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  const question = "Do\x1b[1Cyou\x1b[8Gagree?"
  processes[0].write(`${question}\r\x1b[KS\bSY\bYN\bN\n10%\r20%\r30%\n`)
  expect(yield* job.waitFor({ text: "Do you agree?" })).toMatchObject({ matchCursor: question.length })
  for (const text of ["SYN", /^20%$/m, "10%20%"]) expect((yield* job.waitFor({ text, timeout: 0 })).reason).toBe("text")
  expect((yield* job.waitFor({ text: "agree", cursor: question.length, timeout: 0 })).reason).toBe("timeout")
})

fakeTest("a RegExp sees across the slices of a long log, and their ends are no ends of lines", function* (services) {
  const job = yield* services.shell.start(["x"])
  services.processes[0].write(`begin\r\n${"123456\r\n".repeat(6000)}end\r\n`)
  expect((yield* job.waitFor({ text: /begin[^]*end/, timeout: 0 })).reason).toBe("text")
  expect((yield* job.waitFor({ text: /^\d{1,5}$/m, timeout: 0 })).reason).toBe("timeout")
})

fakeTest("a secret that only moves put together is masked in all text", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"], { secrets: ["made-up-value"] })
  processes[0].write("key XXXX-up-value\rkey made\nkey made-\x1b[?25lup-value\n")
  const waited = yield* job.waitFor({ text: /key made.*/, timeout: 0 })
  expect((yield* job.waitFor({ text: "made-up-value", timeout: 0 })).reason).toBe("timeout")
  const inOrder = yield* job.waitFor({ text: /\nkey .*/ })
  processes[0].exit(0)
  const texts = [(yield* job.read()).text, (yield* job.tail(2)).text, (yield* job.wait).text, waited.output]
  expect(texts).toEqual(Array(4).fill("key [REDACTED]\nkey [REDACTED]\n"))
  expect([inOrder.match, (yield* job.search("made")).matches]).toEqual(["\nkey [REDACTED]", []])
})

fakeTest("of a list of texts, the first in the output wins", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"], { pty: true })
  processes[0].write("3 failed\r\n4 passed\r\n")
  const first = yield* job.waitFor({ text: ["passed", /\d+ failed/] })
  expect(first).toMatchObject({ reason: "text", match: "3 failed", matchCursor: 8 })
  expect((yield* job.waitFor({ text: ["passed", "failed"], cursor: first.matchCursor })).match).toBe("passed")
  expect((yield* job.waitFor({ screen: ["absent", /\d pass/] })).match).toBe("4 pass")
  expect((yield* Effect.flip(job.waitFor({ text: [] }))).field).toBe("text")
})

fakeTest('with the cursor "now", only later output counts', function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  processes[0].write("run 1 done\n")
  const waiting = yield* Effect.forkChild(job.waitFor({ text: /run \d/, cursor: "now" }), { startImmediately: true })
  processes[0].write("run 2 done\n")
  expect(yield* Fiber.join(waiting)).toMatchObject({ match: "run 2", output: "run 2 done\n" })
})

fakeTest("expect fails at a timeout or an ending, and shows the output", function* ({ shell, processes }) {
  const [job, terminal] = [yield* shell.start(["build"]), yield* shell.start(["menu"], { pty: true })]
  processes[0].write(numbered(100))
  processes[1].write("old\r\x1b[KPick one")
  expect((yield* job.expect({ text: "line 7" })).match).toBe("line 7")
  const late = yield* Effect.flip(terminal.expect({ screen: "Done", timeout: 0 }))
  expect(late).toMatchObject({ _tag: "WaitFailed", reason: "timeout", waited: { output: "Pick one" } })
  expect(late.message).toBe('Timed out after 0 ms waiting for "Done" on the screen. The screen of "menu":\nPick one')
  processes[0].exit(3)
  const ended = yield* Effect.flip(job.expect({ text: "ready" }))
  expect([ended.reason, ended.message]).toEqual(["ended", expect.stringMatching(/ 3\b.*:\nline 80\n[^]*line 99$/)])
  expect((yield* job.expect({})).reason).toBe("ended")
})

fakeTest("a search gives lines of context, also across its slices and at its limit", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  processes[0].write(numbered(6000))
  const all = numbered(6000).split("\n").slice(0, -1)
  const { matches, more } = yield* job.search("line", { context: 2, limit: 5999 })
  const wrong = matches.filter(
    ({ before, text, after }, at) =>
      [...before, text, ...after].join() !== all.slice(Math.max(0, at - 2), at + 3).join(),
  )
  expect([matches.length, wrong, more]).toEqual([5999, [], true])
  expect((yield* job.search("line 1", { context: 1000, limit: 1 })).matches[0].after).toEqual(all.slice(2, 1002))
  expect((yield* job.search("line 5999")).matches).toEqual([
    { text: "line 5999", line: 6000, cursor: expect.any(Number) },
  ])
})

fakeTest("a search gives the cursor of each line, among plain and drawn ones", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  const plain = numbered(4000).replaceAll("line", "行")
  const raw = Buffer.from(`${plain}old\n\x1b[A\x1b[K行 new\n${plain}`)
  processes[0].write(raw)
  const { matches } = yield* job.search(/./, { limit: 9000 })
  expect(matches.map(({ text }) => `${text}\n`).join("") === `${plain}行 new\n${plain}`).toBe(true)
  const misplaced = matches.filter(({ text, cursor }) => raw.indexOf(`${text}\n`, cursor) !== cursor)
  expect(misplaced).toEqual([{ text: "行 new", line: 4001, cursor: Buffer.byteLength(`${plain}old\n`) }])
})

fakeTest("a RegExp that backtracks is answered or refused, while the host goes on", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  processes[0].write(`${"a".repeat(60_000)}!\nan error\n`)
  expect((yield* job.waitFor({ text: /.*error/ })).match).toBe("an error")
  expect((yield* job.search(/.*error/)).matches).toMatchObject([{ text: "an error" }])
  const searching = yield* Effect.forkChild(job.search(/^(a+)+$/), { startImmediately: true })
  expect([(yield* job.tail(1)).text, searching.pollUnsafe()]).toEqual(["an error\n", undefined])
  expect((yield* Effect.flip(Fiber.join(searching))).message).toMatch(/^Invalid pattern: the RegExp did not finish/)
  // The second request waits behind the first, and takes its failure over in place of running again.
  const posted = vi.spyOn(Worker.prototype, "postMessage")
  yield* Effect.replicateEffect(Effect.flip(job.search(/^(a+)+$/)), 2, { concurrency: 2 })
  const requests = posted.mock.calls.length
  posted.mockRestore()
  expect(requests).toBe(1)
  expect((yield* job.waitFor({ text: /(an )+error/ })).match).toBe("an error")
})

fakeTest("a wait that is far behind holds up its job, until it is over", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  processes[0].write(`${"some plain text\n".repeat(300_000)}done`)
  const backpressure = vi.spyOn(Feed.prototype, "backpressure")
  const reports = []
  backpressure.mockReturnValueOnce((behind) => void reports.push(behind))
  yield* Effect.ensuring(
    job.expect({ text: "done" }),
    Effect.sync(() => backpressure.mockRestore()),
  )
  expect([reports[0], reports.at(-1)]).toEqual([true, false])
})

fakeTest("many waits and a large read leave turns for other jobs", function* ({ shell, processes }) {
  const [busy, other] = [yield* shell.start(["x"]), yield* shell.start(["y"])]
  processes[0].write(`${"x".repeat(200_000)}\ndone\n`)
  processes[1].write("hello")
  const work = [busy.read(), ...Array.from({ length: 300 }, () => busy.waitFor({ text: "done" }))]
  const fibers = yield* Effect.forEach(work, (one) => Effect.forkChild(one, { startImmediately: true }))
  yield* other.waitFor({ text: "hello" })
  expect(fibers.filter((fiber) => fiber.pollUnsafe() === undefined).length).toBeGreaterThan(150)
  expect((yield* Fiber.joinAll(fibers)).filter(({ cursor }) => cursor === 200_006)).toHaveLength(301)
})

fakeTest(
  "a small log makes no files for its tail, and has it in its one file at the end",
  function* ({ shell, processes }) {
    const job = yield* shell.start(["x"])
    for (let count = 0; count < 3; count++) processes[0].write(numbered(1000))
    const { logPath } = yield* job.info
    expect(readdirSync(dirname(logPath))).toHaveLength(1)
    yield* job.stop()
    const { text } = yield* job.read()
    expect(text).toMatch(/^line 0\n[^]*omitted[^]*line 999\n$/)
    expect([readFileSync(logPath, "utf8"), readdirSync(dirname(logPath)).length]).toEqual([text, 1])
  },
  { limits: { logBytes: 1024 } },
)

for (const pty of [false, true]) {
  fakeTest(`pages are apart, and a tmux title is hidden, on ${pty ? "a PTY" : "pipes"}`, function* (services) {
    const job = yield* services.shell.start(["x"], { pty })
    const parts = ["page1\fpage2\vpage3\u0085\x1b", "ktit", "le\x1b\\end"]
    for (const part of parts) services.processes[0].write(part)
    services.processes[0].exit(0)
    const text = "page1\npage2\npage3\nend"
    expect([(yield* job.wait).text, (yield* job.read()).text]).toEqual([text, text])
    expect((yield* job.search("page2")).matches).toEqual([{ text: "page2", line: 2, cursor: 6 }])
    expect((yield* job.waitFor({ text: ["page1page2", "title"] })).reason).toBe("ended")
    if (!pty) return
    const drawn = "page1\n     page2\n          page3\nend"
    expect((yield* job.screen).text).toBe(drawn)
  })
}

fakeTest("a long line is rewrapped to the narrowest screen, and the PTY gets the same size", function* (services) {
  const job = yield* services.shell.start(["x"], { pty: { cols: 300, rows: 50 } })
  services.processes[0].write(`${"ab".repeat(157_500)}\r\n`)
  for (const cols of [2, 1]) {
    yield* job.resize({ cols, rows: 50 })
    const screen = yield* job.screen
    expect([screen.cols, screen.scrollback.length, screen.text]).toEqual([2, 1000, "ab\n".repeat(49).trimEnd()])
    expect(services.processes[0].size).toEqual({ cols: 2, rows: 50 })
  }
})
