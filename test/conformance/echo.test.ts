import { expect, vi } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

/** What the host writes to its stdout and its stderr, until the scope closes. `error` fails each write. */
const hostOutput = Effect.fnUntraced(function* (error) {
  const printed = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"]) {
    const write = (text, done) => ((printed[name] += text), done?.(error), true)
    yield* Effect.acquireRelease(
      Effect.sync(() => vi.spyOn(process[name], "write").mockImplementation(write)),
      (spy) => Effect.sync(() => spy.mockRestore()),
    )
  }
  return printed
})

onEachEngine((test) => {
  test("echo prints masked lines as they come, and the data stays exact", function* ({ shell }) {
    const printed = yield* hostOutput()
    const options = { echo: "$& te\x1b[2Jst", env: { A: Redacted.make("made-up") } }
    expect(yield* shell.string("echo $A; echo; echo err >&2; printf last", options)).toBe("made-up\n\nlast")
    expect(printed).toEqual({ stdout: "$& test | [REDACTED]\n$& test | \n$& test | last\n", stderr: "$& test | err\n" })
    yield* shell.with({ echo: true }).start("echo live; sleep 60")
    yield* until(() => printed.stdout.endsWith("last\nlive\n"))
  })

  test("a line keeps its colours to itself, and can do nothing else to a terminal", function* ({ shell }) {
    const printed = yield* hostOutput()
    const cases = {
      "\x1b[31mone\ntwo\x1b[0m\nthree": "\x1b[31mone\x1b[0m\n\x1b[31mtwo\x1b[0m\nthree\n",
      "10%\r55%\r\x1b[Kdone": "done\n",
      "\x1b[2J\x1b[H\x1b]0;title\x07\x1b[32mgreen\x1b[m\x07": "\x1b[32mgreen\x1b[m\n",
      "\x1b[?25l\x1b[1A\nnext": "next\n",
      "made-xx\b\bup": "[REDACTED]\n",
    }
    for (const [stdin, expected] of Object.entries(cases)) {
      printed.stdout = ""
      yield* shell.exec(["cat"], { stdin, echo: true, secrets: ["made-up"] })
      expect(printed.stdout).toBe(expected)
    }
  })

  test("on a terminal, the blank lines before a clearing are left out", function* ({ shell }) {
    const printed = yield* hostOutput()
    yield* shell.exec(String.raw`printf 'a\n\nb\n\n\n\n\e[1;1H\e[0J\nc\n'`, { pty: true, echo: "x" })
    expect(printed.stdout).toBe("x | a\nx | \nx | b\nx | c\n")
  })

  test("lines that cannot be printed fail exec", function* ({ shell }) {
    yield* hostOutput(Object.assign(new Error("no space left"), { code: "ENOSPC" }))
    expect((yield* Effect.flip(shell.exec("echo hi", { echo: true }))).message).toContain(
      "echo failed: Error: no space left",
    )
    process.stdout.emit("error", new Error("no space left"))
  })
})
