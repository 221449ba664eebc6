// Sessions, prompts, `echo` and the person's terminal, with real programs.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect } from "effect"
import { sandbox } from "../../docs/examples/sandbox.ts"
import { alive, need, root } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

/** A program that uses the built package, and runs these lines with `shell`. */
const host = (engine, lines) => [
  process.execPath,
  "--input-type=module",
  "-e",
  `import { Effect } from "${import.meta.resolve("effect")}"
  import { layer, Shell } from "${join(root, "dist/index.js")}"
  await Effect.gen(function* () { const shell = yield* Shell; ${lines} })
    .pipe(Effect.scoped, Effect.provide(layer({ engine: "${engine}" })), Effect.runPromise)`,
]

/** It works as nvm does: a function that changes the PATH, a hook on `cd`, and much else. */
const versionManager = `
  VM_DIR=$PWD; declare -A VM_ALIASES=([default]=18)
  vm_strip() { local IFS=: part kept=(); for part in $PATH; do [[ $part == "$VM_DIR"/v* ]] || kept+=("$part"); done; PATH="\${kept[*]}"; }
  vm() {
    case $1 in
      use) local version=\${VM_ALIASES[$2]:-$2}; [ -d "$VM_DIR/v$version" ] || { echo "No v$version" >&2; return 3; }
        vm_strip; export PATH="$VM_DIR/v$version:$PATH"; hash -r ;;
      off) vm_strip; unset -f vm cd ;;
    esac
  }
  cd() { builtin cd "$@" && if [ -f .vmrc ]; then vm use "$(<.vmrc)"; fi; }
  for i in {1..500}; do eval "vm_helper_$i() { printf '%s\\n' \\"helper $i\\"; }"; done`

onEachEngine((test, engine) => {
  test("a Python venv lasts through a timeout, until it is deactivated", function* ({ shell, folder, context }) {
    need(context, "python3")
    const session = yield* shell.session({ cwd: folder, strict: true })
    const prefix = session.string(["python3", "-c", "import sys; print(sys.prefix)"])
    const outside = yield* prefix
    yield* session.exec("python3 -m venv --without-pip env && source env/bin/activate")
    const late = yield* session.run(
      "deactivate; cd /; python3 -c 'import time; print(1, flush=True); time.sleep(60)'",
      { timeout: "2 seconds" },
    )
    expect([late.stopReason, late.stdout, yield* prefix, yield* session.cwd]).toEqual([
      "timeout",
      "1\n",
      `${folder}/env`,
      folder,
    ])
    yield* session.exec("deactivate")
    expect([yield* prefix, yield* session.string("echo ${VIRTUAL_ENV-none}; declare -F deactivate || :")]).toEqual([
      outside,
      "none",
    ])
  })

  test("a version manager's functions switch programs", function* ({ shell, folder }) {
    for (const version of ["18", "20"]) {
      mkdirSync(join(folder, `v${version}`))
      writeFileSync(join(folder, `v${version}/tool`), `#!/bin/sh\necho ${version}`, { mode: 0o755 })
    }
    writeFileSync(join(folder, "v20/.vmrc"), "20")
    writeFileSync(join(folder, "vm.sh"), versionManager)
    const session = yield* shell.session({ cwd: folder })
    const commands = [
      "source vm.sh",
      "vm use default",
      "tool",
      "vm use 7",
      "cd v20",
      ["tool"],
      "vm_helper_500",
      "vm off",
      "tool",
    ]
    const results = yield* Effect.forEach(commands, (command) => session.run(command))
    expect(results.map(({ exitCode, stdout }) => stdout.trim() || exitCode)).toEqual([
      0,
      0,
      "18",
      3,
      0,
      "20",
      "helper 500",
      0,
      127,
    ])
  })

  test("a session works in bubblewrap, and cd opens up no other folder", function* ({ shell, folder, context }) {
    need(context, "bwrap")
    const session = yield* shell.session({ cwd: folder, wrap: sandbox({ network: false }) })
    yield* session.exec(`mkdir own; x=1; cd /usr`)
    expect(yield* session.string(`echo $x $PWD; [ -w . ] || echo closed; cd ${folder}/own`)).toBe("1 /usr\nclosed")
    const terminal = yield* session.start("echo $x; pwd", { pty: true })
    expect((yield* terminal.wait).text).toBe(`1\n${folder}/own\n`)
  })

  test("fzf picks a line on the person's terminal", function* ({ terminals, context }) {
    need(context, "fzf")
    const pick = `const picked = yield* shell.string(["fzf"], { stdio: "inherit", stdin: "apple\\nbanana\\ncherry\\n" })
      console.log("picked", JSON.stringify(picked))`
    const job = yield* terminals.start(host(engine, pick), { pty: true, timeout: "50 seconds" })
    yield* Effect.andThen(job.expect({ screen: "3/3" }), job.write("ban"))
    yield* Effect.andThen(job.expect({ screen: "1/3" }), job.press("Enter"))
    expect((yield* job.expect({ text: /picked .*\n/ })).match).toBe('picked "banana"\n')
  })

  test("with the person's terminal, stdin and stdout can each be ours", function* ({ terminals, folder }) {
    const lines = `const session = yield* shell.session({ stdio: "inherit" })
      yield* session.exec('read -p "Name? " name')
      yield* session.exec("cat; test -t 1 && echo $name", { stdin: "fed " })
      yield* shell.exec("test -t 0 && test -t 2 && echo filed", { stdio: "inherit", stdout: { file: "out" } })
      console.log("got", yield* shell.string("echo out; echo err >&2", { stdio: "inherit" }))`
    const job = yield* terminals.start(host(engine, lines), { pty: true, cwd: folder, timeout: "50 seconds" })
    yield* Effect.andThen(job.expect({ text: "Name? " }), job.write("Ada\r"))
    expect([(yield* job.wait).text, readFileSync(join(folder, "out"), "utf8")]).toEqual([
      "Name? Ada\nfed Ada\nerr\ngot out\n",
      "filed\n",
    ])
  })

  test("echo prints vite's lines, and leaves the screen alone", function* ({ terminals, folder }) {
    const vite = JSON.stringify([
      process.execPath,
      join(root, "node_modules/vite/bin/vite.js"),
      "--host",
      "127.0.0.1",
      "--port",
      "0",
    ])
    const lines = `console.log("before"); yield* shell.start(${vite}, { pty: true, echo: "web", ready: { text: "to show help" } })`
    const env = { CI: undefined, NO_COLOR: undefined, NODE_ENV: undefined, TEST: undefined, VITEST: undefined }
    const job = yield* terminals.start(host(engine, lines), { pty: true, cwd: folder, env, timeout: "50 seconds" })
    const { stdout } = yield* job.wait
    expect(stdout.replace(/\x1b\[[\d;]*m/g, "")).toMatch(
      /^before\r\n(?:web \| \r\n)?web \| +VITE v[^\x1b]*Local[^\x1b]*$/,
    )
    expect(yield* job.styles("VITE")).toMatchObject([{ color: "green", bold: true }])
  })

  test("echo goes on in silence when its reader has gone", function* ({ shell }) {
    const lines = `yield* shell.exec(["seq", "200000"], { echo: true }); console.error("finished")`
    // A worker's output is piped to the host's, and a pipe throws an error again unless another listener is there.
    const worker = `new (process.getBuiltinModule("node:worker_threads").Worker)("setTimeout(() => {}, 60000)", { eval: true }).unref();`
    for (const before of ["", worker]) {
      const command = ["bash", "-o", "pipefail", "-c", '"$@" | head -n 1', "bash", ...host(engine, before + lines)]
      const result = yield* shell.exec(command)
      expect([result.stdout, result.stderr]).toEqual(["1\n", "finished\n"])
    }
  })

  test("two clack confirms with one question are each waited for", function* ({ terminals }) {
    const script = `import { confirm } from "@clack/prompts"
      const ask = () => confirm({ message: "Sure?" })
      const first = await ask()
      await new Promise((done) => setTimeout(done, 500))
      console.log("answers", first, await ask())`
    for (const question of [{ prompt: true }, { text: /◆.*Sure\?/ }]) {
      const options = { pty: true, cwd: join(root, "test/programs"), timeout: "50 seconds" }
      const job = yield* terminals.start([process.execPath, "--input-type=module", "-e", script], options)
      yield* Effect.andThen(job.expect(question), job.write("n"))
      yield* job.expect(question)
      expect((yield* job.screen).text).toMatch(/◇ +Sure\?\n│ +No\n[^]*◆ +Sure\?/)
      yield* Effect.andThen(job.write("y"), job.expect({ text: "answers false true" }))
      expect(alive((yield* job.wait).pid)).toBe(false)
    }
  })
})
