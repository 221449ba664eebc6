// `prompt: true` on real programs, both while each is busy and when it asks.
import { existsSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { lacking, need, root } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const at = (folder, env = {}) => ({
  pty: true,
  cwd: folder,
  inheritEnv: false,
  env: { PATH: process.env.PATH, HOME: process.env.HOME, LANG: "C.UTF-8", TERM: "xterm-256color", ...env },
  timeout: "50 seconds",
})

/** Waits for a prompt, and checks the screen at that moment. So a wait that returns while the job is busy fails. */
const asks = Effect.fnUntraced(function* (job, shown) {
  const { reason } = yield* job.waitFor({ prompt: true, timeout: "30 seconds" })
  expect({ reason, screen: (yield* job.screen).text }).toEqual({
    reason: "input",
    screen: expect.stringMatching(shown),
  })
})

/** A module that makes Node listen to its input, and then keeps the program from starting for a while. */
const slowStart = `data:text/javascript,process.stdin.resume();console.log("Starting");await new Promise((done)=>setTimeout(done,1500))`

onEachEngine((test) => {
  test("pdb", function* ({ terminals, folder, context }) {
    need(context, "python3")
    writeFileSync(
      join(folder, "a.py"),
      "import time\nprint('working', end='', flush=True); time.sleep(1.5); print()\nx = 1\n",
    )
    const job = yield* terminals.start(["python3", "-m", "pdb", "a.py"], at(folder))
    yield* asks(job, /import time\n\(Pdb\)$/)
    yield* job.write("until 3\r")
    yield* asks(job, /x = 1\n\(Pdb\)$/)
  })

  test("git add -p", function* ({ shell, terminals, folder, context }) {
    need(context, "git")
    const options = at(folder, { HOME: folder })
    yield* shell.string("git init -q && seq 30 > a && git add a && (echo x; seq 30; echo y) > a", options)
    const job = yield* terminals.start(["git", "-c", "interactive.diffFilter=sleep 1; cat", "add", "-p"], options)
    yield* asks(job, /\(1\/2\) Stage this hunk .*\?$/)
    yield* job.write("y\r")
    yield* asks(job, /\(2\/2\) Stage this hunk .*\?$/)
    yield* job.write("n\r")
    expect((yield* job.waitFor({ prompt: true })).reason).toBe("ended")
  })

  test("bash", function* ({ terminals, folder }) {
    const job = yield* terminals.start(["bash", "--norc"], at(folder, { HOME: folder, PS1: "$ " }))
    yield* asks(job, /^\$$/)
    yield* job.write("printf 'Busy: '; sleep 1; echo over\r")
    yield* asks(job, /Busy: over\n\$$/)
    yield* job.write("read -t 1; echo unasked\r")
    yield* asks(job, /\nunasked\n\$$/)
    yield* job.write("if true\r")
    yield* asks(job, /\n>$/)
  })

  test("the Node REPL", function* ({ terminals, folder }) {
    const job = yield* terminals.start([process.execPath], at(folder, { NODE_REPL_HISTORY: "" }))
    yield* asks(job, /\n>$/)
    yield* job.write("await new Promise((done) => setTimeout(done, 3000, 6 * 7))\r")
    expect((yield* job.waitFor({ input: true })).output).not.toContain("42")
    yield* asks(job, /\n42\n>$/)
    yield* job.write("[1,\r")
    yield* asks(job, /\n(?:\.\.\.|\|)$/)
  })

  test("vitest --watch", function* ({ terminals, folder }) {
    symlinkSync(join(root, "node_modules"), join(folder, "node_modules"))
    writeFileSync(
      join(folder, "vitest.config.mjs"),
      'export default { cacheDir: "cache", test: { globalSetup: "slow.mjs" } }',
    )
    writeFileSync(join(folder, "slow.mjs"), "export default () => new Promise((done) => setTimeout(done, 1500))")
    writeFileSync(
      join(folder, "a.test.mjs"),
      'import { it } from "vitest"\nit("waits", () => new Promise((done) => setTimeout(done, 1500)))',
    )
    const vitest = join(root, "node_modules/vitest/vitest.mjs")
    const job = yield* terminals.start([process.execPath, vitest, "--watch", "--configLoader=native"], at(folder))
    yield* asks(job, /1 passed[^]*press q to quit$/)
    yield* job.press("a")
    yield* asks(job, /RERUN[^]*1 passed[^]*press q to quit$/)
  })

  test("create-vite", function* ({ terminals, folder, context }) {
    const program = join(root, "test/programs/node_modules/create-vite/index.js")
    if (!existsSync(program)) lacking(context, "create-vite is not installed")
    const job = yield* terminals.start([process.execPath, "--import", slowStart, program], at(folder))
    yield* job.waitFor({ input: true })
    yield* asks(job, /◆ +Project name:/)
    yield* job.write("demo\r")
    yield* asks(job, /◆ +Select a framework:\n. +● Vanilla/)
    yield* job.press("Down")
    yield* asks(job, /● Vue/)
    yield* job.press("Ctrl+C")
    expect((yield* job.waitFor({ prompt: true })).reason).toBe("ended")
  })
})
