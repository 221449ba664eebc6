// What real programs make of the environment that a job is given.
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { pipeline } from "effect-custody"
import { vi } from "vitest"
import { need } from "../support/machine.ts"
import { onEachEngine, servicesOn, withServices } from "../support/services.ts"
import { needsNearHost } from "../support/transports.ts"

const test = (name, body) =>
  it.live(name, (context) => {
    context.onTestFinished(() => void vi.unstubAllEnvs())
    return withServices(servicesOn(), body, { context })
  })

test("Python's lines come as they are printed", function* ({ shell, context }) {
  need(context, "python3")
  vi.stubEnv("PYTHONUNBUFFERED", undefined)
  const job = yield* shell.start(["python3", "-m", "http.server", "-b", "127.0.0.1", "0"], { timeout: "50 seconds" })
  expect((yield* job.waitFor({ text: "Serving HTTP" })).reason).toBe("text")
})

test("git's editors are those that a command names, and otherwise never pretend", function* ({
  shell,
  folder,
  context,
}) {
  need(context, "git")
  for (const name of ["GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "EDITOR"]) vi.stubEnv(name, "sleep 60;")
  writeFileSync(
    join(folder, ".gitconfig"),
    '[user]\nname=Test\nemail=test@example.invalid\n[core]\neditor="sleep 60;"\n[sequence]\neditor="sleep 60;"',
  )
  const options = { cwd: join(folder, "a repo"), env: { HOME: folder }, timeout: "30 seconds" }
  mkdirSync(options.cwd)
  const git = (script) =>
    shell.string(
      `c() { echo $1 >$2; git add $2; git commit -qm $1; }; set -e; { ${script}; } >&2; git log -1 --format=%s`,
      options,
    )
  const reword = "-c sequence.editor='perl -pi -e s/^pick/reword/'"

  yield* git("git init -qb main; c one a; c two b")
  expect(yield* git(`git ${reword} -c core.editor='echo new >' rebase -i HEAD~`)).toBe("new")
  expect((yield* Effect.flip(git("git rebase -i HEAD~"))).message).toContain("Pass git -c sequence.editor")
  expect((yield* Effect.flip(git(`git ${reword} rebase -i HEAD~`))).message).toContain("Pass git -c core.editor")
  expect(
    yield* git("git rebase --abort; echo x >b; git commit -qa --fixup HEAD; git rebase -i --autosquash HEAD~2"),
  ).toBe("new")
  expect(yield* git("git rebase -i --autosquash HEAD~; git -c rebase.autoSquash=true rebase -i HEAD~")).toBe("new")
  expect((yield* Effect.flip(git("git rebase -i --no-autosquash HEAD~"))).message).toContain("Pass git -c")
  expect(yield* shell.string("git config core.editor; git config sequence.editor", options)).toBe(
    "sleep 60;\nsleep 60;",
  )
  const counted = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "sequence.editor", GIT_CONFIG_VALUE_0: "echo mine; :" }
  expect(yield* shell.string("git rebase -i HEAD~", { ...options, env: { ...options.env, ...counted } })).toContain(
    "mine",
  )
  expect(yield* git("git checkout -qb side HEAD~; c three c; git merge --edit main")).toMatch(/^Merge branch 'main'/)
  const conflict = "git checkout -qb other main~; c four b; ! git rebase main; git checkout --theirs b; git add b"
  expect(yield* git(`${conflict}; git rebase --continue`)).toBe("four")
})

test("preferLocal finds a project's own programs, nearest first", function* ({ shell, folder }) {
  const cwd = join(folder, "app")
  for (const [place, name] of [
    [folder, "far"],
    [folder, "date"],
    [cwd, "date"],
  ]) {
    mkdirSync(join(place, "node_modules/.bin"), { recursive: true })
    writeFileSync(join(place, "node_modules/.bin", name), `#!/bin/sh\necho '${place}'`, { mode: 0o755 })
  }
  expect(yield* shell.string(["date"], { cwd, preferLocal: true })).toBe(cwd)
  expect(yield* shell.string("far | cat", { cwd, preferLocal: true, inheritEnv: false })).toBe(folder)
  expect((yield* Effect.flip(shell.run(["far"], { cwd }))).reason).toBe("NotFound")
})

test("a terminal inherits nothing that describes the host's", function* ({ shell, context }) {
  needsNearHost(context)
  for (const name of ["TERM_PROGRAM", "KITTY_WINDOW_ID", "TMUX", "TERMS"]) vi.stubEnv(name, "host")
  const script = "echo $TERM_PROGRAM,$KITTY_WINDOW_ID,$TMUX,$TERMS"
  expect(yield* shell.string(script, { pty: true, env: { TMUX: "own" } })).toBe(",,own,host")
  expect(yield* shell.string(script)).toBe("host,host,host,host")
})

test("a script runs up to the system's limit, and over it the error states that", function* ({ shell }) {
  const script = (bytes) => `${"#".repeat(bytes)}\necho ran`
  expect(yield* shell.string(script(900_000))).toBe("ran")
  expect(yield* Effect.flip(shell.run(script(7_000_000)))).toMatchObject({
    reason: "TooLarge",
    message: expect.stringContaining("2 MiB"),
  })
})

onEachEngine((test) => {
  test("Python is unbuffered only where its output is watched", function* ({ shell }) {
    const script = "echo ${PYTHONUNBUFFERED-buffered}"
    const bare = { inheritEnv: ["PATH"] }
    const run = (options) => Effect.map(shell.run(script, { ...bare, ...options }), ({ stdout }) => stdout.trim())
    const started = (command, options = {}) =>
      Effect.flatMap(shell.start(command, { ...bare, ...options }), (job) =>
        Effect.map(job.wait, ({ stdout }) => stdout.trim()),
      )
    const unwatched = [
      run({}),
      shell.string(script, bare),
      Effect.map(Stream.mkString(Stream.decodeText(shell.stream(script, bare))), (text) => text.trim()),
      started(pipeline(script, "cat")),
      started(script, { env: { PYTHONUNBUFFERED: undefined } }),
    ]
    const watched = [
      started(script),
      Stream.mkString(shell.lines(script, bare)),
      ...[{ onLine: () => Effect.void }, { onOutput: () => Effect.void }, { idleTimeout: "1 minute" }].map(run),
    ]
    expect(yield* Effect.all([Effect.all(unwatched), Effect.all(watched)])).toEqual([
      Array(5).fill("buffered"),
      Array(5).fill("1"),
    ])
  })

  test("a signal does not cut short what Python prints to a full pipe", function* ({ shell, folder: cwd, context }) {
    need(context, "python3")
    // The signal comes once the first byte has been read, and so in the middle of the write.
    const python = `import os, signal; signal.signal(14, lambda *_: 0); print(os.getpid(), flush=True); print('x' * 1000000)`
    const script = `python3 -c "${python}" | { read pid; read -n 1; kill -ALRM $pid; wc -c; }`
    expect(Number(yield* shell.string(script, { cwd, inheritEnv: ["PATH"] }))).toBe(1_000_000)
  })
})
