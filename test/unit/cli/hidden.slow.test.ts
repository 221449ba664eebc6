// What is typed through `custody attach` while a program hides it, and what is not hidden.
import { readFileSync } from "node:fs"
import { describe, expect } from "@effect/vitest"
import { Effect } from "effect"
import { engines } from "../../support/engines.ts"
import { need, until } from "../../support/machine.ts"
import { ownRuntimeFolder } from "../../support/transports.ts"
import { attach, prints, sees, test } from "./viewing.ts"

ownRuntimeFolder()

/** Starts a program, and gives a viewer that shows `ready`. */
const begin = Effect.fnUntraced(function* (terminals, command, ready, options = {}) {
  const job = yield* terminals.start(command, { pty: true, ...options })
  const { viewer } = yield* attach(terminals, [job.id])
  yield* sees(viewer, ready)
  return { job, viewer }
})

/** Waits after each key until the job has answered it. */
const typeSlowly = Effect.fnUntraced(function* ({ job, viewer }, keys) {
  for (const key of keys) {
    const { bytes } = yield* job.info
    yield* viewer.write(key)
    yield* until(Effect.map(job.info, (info) => info.bytes > bytes))
  }
})

const isMasked = Effect.fnUntraced(function* ({ job, viewer }, secret) {
  const { text, logPath } = yield* job.wait
  yield* sees(viewer, "status 0")
  expect(text).toContain("got [REDACTED].")
  for (const log of [readFileSync(logPath, "utf8"), (yield* viewer.read()).text]) expect(log).not.toContain(secret)
})

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  test(
    "a line that the terminal does not echo is masked, and one that it echoes is not",
    function* ({ terminals }) {
      const script = `printf 'Name: '; read name; stty -echo; printf 'Word: '; read word; echo "$name got $word."`
      const session = yield* begin(terminals, script, "Name:")
      yield* session.viewer.write("alice\r")
      yield* sees(session.viewer, "Word:")
      for (const key of "junk\x15hunté\x7fer2\r") yield* session.viewer.write(key)
      yield* isMasked(session, "hunter2")
      expect((yield* session.job.wait).text).toContain("alice got")
    },
    { engine },
  )
})

test("a key that answered an earlier question is no part of the secret", function* ({ terminals }) {
  const script = `echo Word y; read -n 1 -p 'Sure? '; echo; read -s -p 'Word: ' word; echo "got $word."`
  const session = yield* begin(terminals, ["bash", "-c", script], "Sure?")
  yield* session.viewer.write("y")
  yield* sees(session.viewer, "Word:")
  yield* session.viewer.write("hunter2\r")
  yield* isMasked(session, "hunter2")
})

test("a long secret that is typed key by key is masked", function* ({ terminals }) {
  const secret = Array.from({ length: 60 }, (_, index) => `k${index}`).join("")
  const session = yield* begin(terminals, rawPrompt("Code > ", `"*"`), "Code", { pty: { cols: 80, rows: 24 } })
  yield* typeSlowly(session, `${secret}\r`)
  yield* isMasked(session, secret)
})

test("each hidden line of a paste is masked", function* ({ terminals }) {
  const session = yield* begin(terminals, `stty -echo; echo Key; read a; read b; echo "got $b."`, "Key")
  yield* session.viewer.write("first line\rhunter2\r")
  yield* isMasked(session, "hunter2")
})

/** A prompt in raw mode. `draw` is an expression of `word`, which it prints after each key. */
const rawPrompt = (prompt, draw) => [
  process.execPath,
  "-e",
  `let word = ""
  process.stdin.setRawMode(true).setEncoding("utf8").on("data", (keys) => {
    for (const key of keys) {
      if (key === "\\r") return console.log("\\ngot " + word + "."), process.exit()
      word = key === "\\x7f" ? word.slice(0, -1) : word + key
      process.stdout.write(${draw})
    }
  })
  process.stdout.write(${JSON.stringify(prompt)})
  setTimeout(process.exit, 60000)`,
]

const prompts = {
  "shows nothing": ["Mot de passe : ", `""`],
  "shows a star for each key": ["Code > ", `key === "\\x7f" ? "\\b \\b" : "*"`],
  "draws its line again": ["? Password [input is masked]", `"\\r\\x1b[K? Password "`],
  "draws dots in a frame": ["◆ Code\n│ \n└\n", `"\\x1b[2A\\r\\x1b[K│ " + "▪".repeat(word.length) + "_\\n\\n"`],
}

for (const [name, [prompt, draw]] of Object.entries(prompts)) {
  test(`a prompt in raw mode that ${name} is masked`, function* ({ terminals }) {
    const pasted = yield* begin(terminals, rawPrompt(prompt, draw), prompt.slice(0, 6))
    yield* pasted.viewer.write("hunter2\r")
    yield* isMasked(pasted, "hunter2")
    if (name === "shows nothing") return
    const typed = yield* begin(terminals, rawPrompt(prompt, draw), prompt.slice(0, 6))
    yield* typeSlowly(typed, "huntx\x7fer2\r")
    yield* isMasked(typed, "hunter2")
  })
}

test("a prompt in raw mode that shows its answer is not masked, whatever it asks", function* ({ terminals }) {
  const { job, viewer } = yield* begin(terminals, rawPrompt("Name of the token: ", "key"), "token:")
  yield* viewer.write("deploy\r")
  expect((yield* job.wait).text).toContain("got deploy.")
})

test("commands in bash and in a REPL are not masked", function* ({ terminals }) {
  const bash = yield* begin(terminals, ["bash", "--norc"], "secret:", { env: { PS1: "secret: ", HISTFILE: "" } })
  yield* typeSlowly(bash, "echo typed\r")
  yield* sees(bash.viewer, "typed\nsecret:")
  yield* bash.viewer.write("echo pasted\r")
  yield* sees(bash.viewer, "pasted\nsecret:")
  yield* bash.viewer.write("history; exit\r")
  expect((yield* bash.job.wait).text).toMatch(/1 +echo typed\n +2 +echo pasted/)

  const repl = yield* begin(terminals, [process.execPath], /^>/m, { env: { NODE_REPL_HISTORY: "" } })
  yield* typeSlowly(repl, "'password:'\r")
  yield* repl.viewer.write("'token' + 1\r")
  yield* prints(repl.job, "token1")
  yield* repl.viewer.write("process.exit()\r")
  expect((yield* repl.job.wait).redacted).toBe(0)
})

test("keys in vim are not masked", function* ({ terminals, context }) {
  need(context, "vim")
  const vim = yield* begin(terminals, ["sh", "-c", "vim -u NONE -N -n -i NONE; echo jjjj ipassword: kkkk"], "~")
  yield* vim.viewer.write("jjjj\r")
  yield* typeSlowly(vim, "ipassword: \r")
  yield* vim.viewer.write("\x1b:q!\r")
  expect((yield* vim.job.wait).text).toContain("jjjj ipassword: kkkk")
})
