import assert from "node:assert/strict"
import { readFileSync } from "node:fs"
import { Effect } from "effect"
import { describe, it } from "vitest"
import { linux, pipes, pty, runCase } from "../../conformance/engine/harness.ts"
import { need, until } from "../../support/machine.ts"
import { makeNodeEngine } from "../../../packages/custody/src/engine/node/index.ts"

const env = {
  TERM: "xterm",
  HOME: process.env.HOME,
  NODE_REPL_HISTORY: "",
  PYTHON_HISTORY: "/dev/null",
  LESSHISTFILE: "-",
}
const python = (code) => ["python3", "-uc", `import os, select, socket\nprint("up")\n${code}`]
const node = (code) => ["node", "-e", `${code}; console.log("up"); setTimeout(process.exit, 30000)`]
const listener = 'server = socket.create_server(("127.0.0.1", 0))'

describe.runIf(linux)("wantsInput", () => {
  it.for([
    ["the Python REPL", pty, ["python3", "-Iqic", "import atexit; atexit._clear()"]],
    ["the Node REPL", pty, ["node"]],
    ["vim", pty, ["vim", "-u", "NONE", "-i", "NONE", "-n"]],
    ["less, which reads /dev/tty", pty, "seq 1000 | less", "less"],
    ["an interactive bash", pty, ["bash", "--norc", "-i"]],
    ["cat on a pipe", pipes(), ["cat"]],
    ["cat on a socket", pipes("duplex", "output", "output"), ["cat"]],
    ["epoll on a pipe", pipes(), node("process.stdin.resume()")],
    [
      "poll among others",
      pipes(),
      python(`${listener}; p = select.poll(); p.register(server); p.register(0); p.poll()`),
    ],
    ["select on a copy", pty, python("os.dup2(0, 70); select.select([70], [], [])")],
  ])("is true for %s", ([, io, command, program = command[0]], context) => {
    need(context, program)
    return runCase(makeNodeEngine(), function* ({ start }) {
      assert.equal(yield* until((yield* start(command, { io, env })).tree.wantsInput), true)
    })
  })

  it.for([
    ["a read from another pipe", ["bash", "-c", "echo up; sleep 30 | cat"]],
    ["a server in epoll", node('require("http").createServer().listen(0, "127.0.0.1")')],
    ["a server in select", python(`${listener}; select.select([server], [], [], 30)`)],
    ["a poll of the terminal for a hangup alone", python("p = select.poll(); p.register(0, 0); p.poll(30000)")],
    ["a busy loop", ["bash", "-c", "echo up; while ((SECONDS < 30)); do :; done"]],
  ])("is false for %s", ([name, command], context) => {
    need(context, command[0])
    return runCase(makeNodeEngine(), function* ({ start }) {
      const job = yield* start(command, { io: pty, env })
      yield* job.sees(/up/)
      // It prints before it blocks, and any process that is still on its way there would pass.
      const isBlocked = ({ pid }) => /\) S /.test(readFileSync(`/proc/${pid}/stat`, "utf8"))
      if (name !== "a busy loop") yield* until(Effect.map(job.tree.members, (members) => members.every(isBlocked)))
      const answers = yield* Effect.replicateEffect(job.tree.wantsInput, 5)
      assert.deepEqual(new Set(answers), new Set([false]))
    })
  })
})
