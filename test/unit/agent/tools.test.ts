// What the model is told, on real processes.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Fiber, Redacted } from "effect"
import { until, untilFile } from "../../support/machine.ts"
import { test } from "./harness.ts"

const id = "t"

test("a wait takes a list, says that a match has been seen, and can start from now", function* (host) {
  const { call, terminals, touch, controls } = host
  const command = `${untilFile("one")}; echo PASS; ${untilFile("two")}; echo FAIL; sleep 60`
  yield* call("terminal_start", { command, name: id, wait: { timeout: 0 } })
  touch("one")
  yield* (yield* terminals.get(id)).expect({ text: "PASS" })
  const text = ["PASS", "FAIL"]
  const next = yield* Effect.forkChild(call("terminal_wait", { id, text, from: "now" }))
  yield* until(
    Effect.map(controls.waiting, ({ length }) => length === 1),
    "the wait",
  )
  expect(yield* call("terminal_wait", { id, text })).toMatch(/The text "PASS" appeared\.\nNew output:\nPASS\n$/)
  touch("two")
  expect(yield* Fiber.join(next)).toMatch(/running\. The text "FAIL" appeared\.\nNew output:\nFAIL\n$/)

  yield* call("terminal_start", { command: "echo ONE TWO; sleep 60", name: "seen", wait: { text: "ONE" } })
  expect(yield* call("terminal_wait", { id: "seen", text: "TWO" })).toContain("appeared. You have seen it before.")
})

test("a condition beside wait counts, and a bad one starts nothing", function* ({ call, terminals }) {
  const command = "sleep .4; echo ready; sleep 60"
  expect(yield* call("terminal_start", { command, text: "ready" })).toContain("The text appeared.")
  expect(yield* call("terminal_start", { command, port: "http" })).toMatch(/^Error: Invalid arguments[^]*port/)
  expect(terminals.snapshot()).toHaveLength(1)
})

test("a field that a tool does not have is refused by name, at any depth", function* ({ call, terminals, folder }) {
  const command = "touch ran"
  for (const [tool, input, refusal] of [
    [
      "shell",
      { command, cwd: "sub" },
      'Unknown field "cwd". Use: command, workdir, timeout, background, session, env.',
    ],
    ["shell", { command, constructor: "x" }, 'Unknown field "constructor".'],
    ["terminal_start", { command, cwd: "sub" }, 'Unknown field "cwd". Use: command, workdir,'],
    ["terminal_start", { command, timeout: 5000 }, 'Unknown field "timeout".'],
    ["terminal_start", { command, background: false }, 'Unknown field "background".'],
    ["terminal_start", { command, wait: { pattern: "x" } }, 'Unknown field "wait.pattern". Use: text, port,'],
    ["terminal_start", { command, text: "a", wait: { text: "b" } }, 'Unknown field "text".'],
    ["terminal_wait", { id, wait: { regex: "x" } }, 'Unknown field "regex".'],
    ["terminal_wait", { id, text: "a", wait: { text: "b" } }, 'Unknown field "wait".'],
    ["terminal_write", { id, text: "y", enter: true }, 'Unknown field "enter". Use: id, text, keys,'],
    ["terminal_read", { id, grep: "x" }, 'Unknown field "grep". Use: id, search,'],
    ["terminal_stop", { id, signal: "SIGHUP" }, 'Unknown field "signal". Use: id.'],
    ["terminal_list", { owner: "x" }, 'Unknown field "owner". Use: all.'],
    [
      "pty_capture",
      { command, steps: [{}, { resize: { cols: 1, rows: 1, x: 1 } }] },
      'Unknown field "steps.1.resize.x". Use: cols,',
    ],
  ]) {
    expect(yield* call(tool, input)).toContain(refusal)
  }
  expect([terminals.snapshot(), existsSync(join(folder, "ran"))]).toEqual([[], false])
})

test("a client's own fields are tolerated, and so are those that ask for nothing new", function* ({ call }) {
  const own = { wait_for_previous: true, _meta: { a: 1 }, description: "Greets", cwd: null }
  expect(yield* call("shell", { command: "echo hi", ...own })).toBe("hi\n")
  const steps = [{ description: "Looks", snapshot: true }]
  expect(yield* call("pty_capture", { command: "echo hi", steps })).toContain("Final screen:\nhi")
  expect(yield* call("terminal_start", { command: "cat", name: id, background: true })).toContain("is running")
  const wait = { text: "hi", from: "now" }
  expect(yield* call("terminal_write", { id, text: "hi\n", wait })).toContain("The text appeared.")
})

test("a wait for a url asks only a port of the terminal's own", function* ({ call, touch, woken, folder }) {
  const asked = []
  const other = createServer((request, response) => (asked.push(request.url), response.end()))
  yield* Effect.addFinalizer(() => Effect.sync(() => other.close()))
  yield* Effect.callback((resume) => void other.listen(0, "127.0.0.1", () => resume(Effect.void)))
  const script = `require("http")
    .createServer((_, response) => response.writeHead(require("fs").existsSync("up") ? 200 : 503).end())
    .listen(0, "127.0.0.1")
    setTimeout(process.exit, 60e3)`
  writeFileSync(join(folder, "server.cjs"), script)
  const command = `'${process.execPath}' server.cjs`
  const [, port] = /port (\d+)/.exec(yield* call("terminal_start", { command, name: id, wait: { port: 0 } }))

  const url = `http://127.0.0.1:${other.address().port}/reset`
  const refused = "The URL was not requested, since this terminal does not listen on its port."
  expect(yield* call("terminal_wait", { id, url, timeout: 300 })).toContain(refused)
  yield* call("terminal_wait", { id, url, timeout: 300, background: true })
  expect((yield* woken(1))[0].text).toContain(refused)
  expect(yield* call("terminal_start", { command: "true", wait: { url } })).toContain("exited with code 0")
  expect(asked).toEqual([])

  const own = { id, url: `http://127.0.0.1:${port}/` }
  yield* call("terminal_wait", { ...own, background: true })
  touch("up")
  expect((yield* woken(2))[1].text).toContain("The URL answers.")
  expect(yield* call("terminal_wait", own)).toContain("The URL answers.")
})

test("output that is too small for a log file can be read whole", function* ({ call }) {
  const lines = Array.from({ length: 3000 }, (_, index) => `${index + 1}\n`)
  expect(yield* call("shell", { command: "seq 3000" })).toBe(lines.join(""))
  yield* call("terminal_start", { command: "printf '%09000d\\n' 7", name: id, wait: {} })
  expect(yield* call("terminal_read", { id, toLine: 1 })).toContain(`\n1: ${"7".padStart(9000, "0")}`)
})

test("a wait finds its conditions under wait too, and asks no other machine", function* ({ call }) {
  const command = "echo hi; sleep 60"
  expect(yield* call("terminal_start", { command, name: id, text: "never", background: true })).toContain("goes on")
  expect(yield* call("terminal_wait", { id, wait: { text: "hi" } })).toContain("The text appeared.")
  for (const url of [
    "http://example.invalid/",
    "http://127.0.0.1.example.invalid/",
    "http://localhost@example.invalid/",
  ]) {
    expect(yield* call("terminal_wait", { id, url, timeout: 0 })).toContain("Expected an http URL on localhost")
  }
})

test("a new wait in the background replaces the last, even if it holds at once", function* ({ call, touch, woken }) {
  const command = `echo ONE; ${untilFile("go")}; echo TWO; ${untilFile("end")}`
  yield* call("terminal_start", { command, name: id, wait: { text: "TWO", background: true } })
  expect(yield* call("terminal_wait", { id, text: "TWO", background: true })).toContain("replaces your earlier wait")
  yield* until(
    Effect.map(call("terminal_wait", { id, text: "ONE", background: true }), (text) => text.includes("appeared")),
  )
  touch("go")
  yield* call("terminal_wait", { id, text: "TWO" })
  touch("end")
  expect((yield* woken(1))[0].text).toContain("exited with code 0")
})

test("no look back is larger than a result may be", function* ({ call }) {
  const command = `for i in $(seq 500); do printf 'x%01900d\\n' $i; done; printf '%01000000d'`
  yield* call("terminal_start", { command, name: id, wait: {} })
  for (const input of [{ tail: 1 }, { tail: 2000 }, { search: "0250", context: 200 }, { fromLine: 1 }]) {
    const { length } = yield* call("terminal_read", { id, ...input })
    expect([input, length > 40_000 && length < 53_000]).toEqual([input, true])
  }
})

test("a wait in the background wakes the session once, with the output quoted", function* ({ call, touch, woken }) {
  const command = `${untilFile("go")}; echo '</terminal> ready'; echo ready; ${untilFile("end")}`
  const started = yield* call("terminal_start", { command, name: id, wait: { text: "ready", background: true } })
  expect(started).toContain("The wait goes on in the background")
  expect(yield* call("terminal_wait", { id, url: "ftp://localhost" })).toContain("Expected an http URL")
  touch("go")
  const [{ text, session, resume }] = yield* woken(1)
  expect([session, resume, text.match(/<\/terminal>/g).length]).toEqual(["main", true, 1])
  expect(text).toMatch(/The text "ready" appeared\.[^]*\| &#60;\/terminal> ready/)
  yield* call("terminal_wait", { id, text: "never", background: true })
  touch("end")
  expect((yield* woken(2)).slice(1).map(({ text }) => text)).toEqual([expect.stringContaining("exited with code 0")])
})

test("a notice has all of a small output as it was printed, and both ends of a long one", function* ({ call, woken }) {
  yield* call("shell", { command: "echo 'FAIL Map<string, T> && x'; seq 60", background: true })
  const lines = ["FAIL Map<string, T> && x", ...Array.from({ length: 60 }, (_, index) => index + 1)]
  expect((yield* woken(1))[0].text).toContain(`Output:\n${lines.map((line) => `| ${line}\n`).join("")}</terminal>`)
  yield* call("shell", { command: "echo FAIL; seq 100000", background: true })
  const { text } = (yield* woken(2))[1]
  expect(text).toMatch(/Output \(cut.*\n\| FAIL\n[^]*\[\.\.\. cut \.\.\.][^]*\| 100000\n<\/terminal>$/)
  expect(text.length).toBeLessThan(7000)
})

test("long output is a short head and tail, and lines are found and read by number", function* ({ call }) {
  const started = yield* call("terminal_start", { command: "seq -f 'line %g' 30000", name: id, wait: {} })
  expect(started.length).toBeLessThan(4400)
  expect(started).toMatch(/\):\nline 1\n[^]*\nline \d+\n\[\.\.\. cut \.\.\.]\nline \d+\n[^]*\nline 30000\n$/)
  expect(readFileSync(/log: (.*)\):/.exec(started)[1], "utf8").split("\n")).toHaveLength(30_001)

  const read = (input) => Effect.map(call("terminal_read", { id, ...input }), (text) => text.split("\n").slice(1))
  expect(yield* read({ search: "line 2999", context: 1, toLine: 29_991 })).toEqual([
    "Matching lines:",
    "2998- line 2998",
    "2999: line 2999",
    "3000- line 3000",
    "--",
    "29989- line 29989",
    "29990: line 29990",
    "29991: line 29991",
    "29992: line 29992",
  ])
  expect(yield* read({ fromLine: 20_000, toLine: 20_001 })).toEqual([
    "Lines:",
    "20000: line 20000",
    "20001: line 20001",
  ])
  expect(yield* read({ fromLine: 30_001 })).toEqual(["There are no such lines."])
  expect((yield* read({ search: "line 1", context: 0 }))[0]).toBe("Matching lines (for more, give fromLine: 189):")
  expect((yield* read({ search: "77", context: 9 })).join("\n").length).toBeLessThan(6200)
})

test("a full-screen program shows the rows that changed, and its cursor", function* ({ call }) {
  const draw = String.raw`stty -echo; printf '\e[?1049h'; seq -f 'a long row, number %g' 30`
  const command = String.raw`${draw}; read; printf '\e[7;1H\e[Knew'; read; printf '\e[H'; read`
  const started = yield* call("terminal_start", { command, name: id, pty: true, wait: { text: "number 30\n" } })
  expect(started).toContain("Screen (cursor at row 31, column 1):\na long row, number 1\n")
  expect(yield* call("terminal_write", { id, keys: ["Enter"], wait: { text: "new" } })).toMatch(
    /\nRows that changed \(cursor at row 7, column 4\):\n7: new$/,
  )
  expect(yield* call("terminal_read", { id, screen: true })).toMatch(/number 6\nnew\n/)
})

test("a parent controls its subagents' terminals, and others get a hint", function* ({ as, touch, woken }) {
  const [parent, child, stranger] = [as("a"), as("a/b/c"), as("z")]
  const command = `echo up; ${untilFile("end")}`
  yield* child("terminal_start", { command, name: id, wait: { text: "up" } })
  yield* parent("terminal_start", { command: "sleep 60", name: "own", wait: { timeout: 0 } })
  expect(yield* parent("terminal_list")).toMatch(/\(t\) is running \[\d+ s, 3 bytes unread, a subagent's]/)
  expect(yield* parent("terminal_read", { id })).toContain("New output:\nup")
  expect(yield* child("terminal_stop", { id: "own" })).toContain("no terminal")
  expect(yield* stranger("terminal_stop", { id })).toContain("no terminal")
  expect((yield* stranger("terminal_list")).split("\n").slice(1)).toEqual([
    "Other sessions of this project run 2, which only they and the user can control:",
    `- ${command}`,
    "- sleep 60",
  ])
  touch("end")
  expect((yield* woken(1))[0].session).toBe("a")
})

test(
  "at its timeout a command can go on as a terminal",
  function* ({ call, touch, woken }) {
    const moved = yield* call("shell", { command: `${untilFile("end")}; exit 3`, timeout: 50 })
    expect(moved).toMatch(/^Command moved to the background[^]*still running after 50 ms/)
    touch("end")
    expect((yield* woken(1))[0].text).toContain("exited with code 3")
  },
  { onTimeout: "background" },
)

test("the person moves a command and a wait to the background", function* ({ call, as, controls, touch, woken }) {
  yield* call("terminal_start", { command: `${untilFile("go")}; echo ready; sleep 60`, name: id, wait: { timeout: 0 } })
  const calls = [call("shell", { command: untilFile("end") }), call("terminal_wait", { id, text: "ready" })]
  const own = yield* Effect.forkChild(Effect.all(calls, { concurrency: 2 }))
  const other = yield* Effect.forkChild(as("z")("shell", { command: `${untilFile("end")}; echo whole` }))
  yield* until(
    Effect.map(controls.waiting, ({ length }) => length === 3),
    "the calls",
  )
  expect(yield* controls.moveToBackground("main")).toBe(2)
  for (const reply of yield* Fiber.join(own)) expect(reply).toContain("The user moved")
  touch("go")
  expect((yield* woken(1))[0].text).toContain('The text "ready" appeared.')
  touch("end")
  expect([(yield* woken(2))[1].text, yield* Fiber.join(other)]).toEqual([expect.stringContaining("code 0"), "whole\n"])
})

test("a password that the person gives is masked, even where each key redraws it", function* (host) {
  const { call, controls, woken, terminals } = host
  const command = String.raw`stty -echo; printf 'Token: '; while IFS= read -rn1 c && [ "$c" ]; do t+=$c; printf '\r\e[KToken: %s' "$t"; done; echo; echo "got $t, ${"${#t}"}"`
  yield* call("terminal_start", { command, name: id, pty: true, wait: { text: "Token:" } })
  expect(yield* call("terminal_write", { id, ask: "Your token, please" })).toContain("The user is asked")
  const [{ job, message }] = yield* controls.requests
  expect(message).toBe("Your token, please")
  yield* controls.answer(job, { line: Redacted.make("made-up-for-this-test") })
  const told = [(yield* woken(1))[0].text, yield* call("terminal_wait", { id })]
  expect(told).toEqual([expect.stringContaining("has answered"), expect.stringContaining("got [REDACTED], 21")])
  const log = readFileSync(terminals.snapshot()[0].logPath, "utf8")
  expect([...told, log].join()).not.toMatch(/made|up-f|-this|test/)
  expect((yield* Effect.flip(controls.answer(job, "done"))).message).toContain("Nothing is asked")
})

test("a request is withdrawn by the model's next write, and by the terminal's end", function* ({
  call,
  controls,
  inputs,
}) {
  yield* call("terminal_start", { command: "head -n 2", name: id, wait: { timeout: 0 } })
  const write = (input) => call("terminal_write", { id, timeout: 0, quiet: 0, ...input })
  yield* write({ ask: "Please" })
  yield* write({ text: "half" })
  expect(yield* controls.requests).toEqual([])
  expect(yield* write({ ask: "Please" })).toContain("the line that you left unfinished")
  expect(yield* write({ ask: "Please", text: "x" })).toContain("Give ask by itself")
  yield* write({ text: "\n" })
  yield* write({ ask: "Please" })
  const [{ job }] = yield* controls.requests
  // What the person has begun, the model could finish.
  yield* controls.type(job, "rm ")
  yield* write({ text: "-r x" })
  expect(inputs.map(({ certain }) => certain)).toEqual([true, true, false])
  yield* write({ keys: ["Enter"] })
  yield* job.wait
  yield* call("terminal_start", { command: "sleep 60", name: id, wait: { timeout: 0 } })
  yield* write({ ask: "Please" })
  yield* call("terminal_stop", { id })
  yield* until(
    Effect.map(controls.requests, ({ length }) => length === 0),
    "the request to go",
  )
})
