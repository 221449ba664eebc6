// What becomes, by default, of what a command leaves running.
import { readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { alive, need, needProc, until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const quiet = ">/dev/null 2>&1"

/** A script that starts a process in a session of its own, and waits until that has written its pid. */
const detached = (command, redirection = quiet) =>
  `(setsid bash -c 'echo $$ >pid; ${command}' ${redirection} &); until [ -s pid ]; do sleep .01; done`

const pidIn = (folder) => Number(readFileSync(join(folder, "pid"), "utf8"))

/** A released process is the test's to end. */
const endAtLast = (pid) =>
  Effect.addFinalizer(() =>
    Effect.andThen(
      Effect.sync(() => process.kill(pid, "SIGKILL")),
      until(() => !alive(pid)),
    ),
  )

onEachEngine((test, engine) => {
  test("a process that is still at work on the output is waited for", function* ({ shell, folder: cwd }) {
    expect(yield* shell.string("seq 1000 > >(sleep .5; sort -rn | tail -1)")).toBe("1")
    const result = yield* shell.run("seq 3 > >(sleep .5; gzip >s.gz)", { cwd, stderr: "ignore" })
    expect([result.leftovers, gunzipSync(readFileSync(join(cwd, "s.gz"))).toString()]).toEqual([[], "1\n2\n3\n"])
    // Nothing but its input tells this reader from a sleep in the background.
    expect(yield* shell.string("exec > >(exec sleep .5); true")).toBe("")
  })

  test("output is cut off if the keeper dies while a process is still at work on it", function* ({ shell, context }) {
    context.skip(engine !== "supervisor" || process.platform !== "linux", "only Linux's supervisor has keepers")
    const leaderGone = "for _ in {1..500}; do kill -0 $$ && sleep .01; done; sleep .2"
    const killKeeper = "grep -q custody-keeper /proc/$PPID/comm && kill -KILL $PPID"
    const script = `echo first; echo second > >(${leaderGone}; ${killKeeper}; sleep 5; cat)`
    expect(yield* Effect.flip(shell.string(script))).toMatchObject({
      reason: "CutOff",
      result: { exitCode: 0, stdout: "first\n", diagnostics: [expect.stringContaining("Supervision was lost")] },
    })
  })

  test("a background command is stopped at once, also one that reads a pipe", function* ({ shell, logged, context }) {
    needProc(context, "what a leftover reads")
    const { leftovers, diagnostics } = yield* shell.run(`sleep 60 | cat & yes ${quiet} & cat <&0 & echo done`)
    expect([new Set(leftovers.map(({ action }) => action)), diagnostics]).toEqual([new Set(["stop"]), []])
    expect(logged).toEqual([expect.stringContaining("which were stopped")])
  })

  test("a background command whose input has ended is waited for only while it is busy", function* ({
    shell,
    context,
  }) {
    needProc(context, "what a leftover reads")
    const starts = ["echo word | sleep 60", "sleep 60 <<<word", "sleep 60 <&-", "(echo word | sleep 60; true)"]
    const idle = yield* shell.run(starts.map((start) => `${start} ${quiet} &`).join(" "))
    expect([idle.leftovers.length, idle.diagnostics, idle.cutOff]).toEqual([5, [], undefined])
    const busy = "timeout .6 sh -c 'while :; do :; done'; cat"
    expect(yield* shell.string(`trap '' QUIT; echo late > >(${busy})`)).toBe("late")
  })

  test("a reader that is ended for want of the end of its input is a failure", function* ({ shell, folder: cwd }) {
    const script = "exec > >(gzip >log.gz) 2>&1; seq 1000; sleep 60 &"
    expect(yield* Effect.flip(shell.string(script, { cwd }))).toMatchObject({ reason: "CutOff" })
    expect(yield* Effect.flip(Stream.runDrain(shell.stream(script, { cwd })))).toMatchObject({ reason: "CutOff" })
    expect(yield* shell.string(`(sleep 60 | cat >log) ${quiet} &`, { cwd })).toBe("")
  })

  test("on a terminal, the reader of a script's output finishes", function* ({ shell, folder: cwd }) {
    expect(yield* shell.string("exec > >(sleep .05; tee log); echo important", { cwd, pty: true })).toBe("important")
    expect(readFileSync(join(cwd, "log"), "utf8")).toBe("important\n")
  })

  test("on a terminal, output that a hang-up has cost is said to be lost", function* ({ shell, context }) {
    context.skip(engine === "node", "only a subreaper sees how an orphan dies")
    const command = ["bash", "-c", "exec > >(sleep 60; cat); echo important"]
    const { reason, result } = yield* Effect.flip(shell.string(command, { pty: true }))
    expect([reason, result.diagnostics]).toEqual(["CutOff", [expect.stringContaining("hung up")]])
  })

  test("a daemon is adopted, and the rest is stopped", function* ({ shell, terminals, folder: cwd, context }) {
    need(context, "setsid")
    const script = `${detached("exec sleep 60")}; sleep 61 >/dev/null & echo started`
    expect(yield* shell.string(script, { cwd })).toBe("started")
    expect(yield* terminals.list()).toMatchObject([{ command: "sleep 60", status: "running", detached: true }])
    const [{ id }] = yield* terminals.list()
    expect((yield* (yield* terminals.get(id)).processes).map(({ pid }) => pid)).toEqual([pidIn(cwd)])
  })

  test("one that holds the output is no daemon, and stop takes all", function* ({ shell, folder: cwd, context }) {
    need(context, "setsid")
    for (const [redirection, leftovers] of [[">/dev/null"], [quiet, "stop"]]) {
      const result = yield* shell.run(`rm -f pid; ${detached("exec sleep 60", redirection)}`, { cwd, leftovers })
      expect([result.leftovers.map(({ action }) => action), alive(pidIn(cwd))]).toEqual([["stop"], false])
    }
  })

  for (const [when, rest, options] of [
    ["the command ends", "true", {}],
    ["the rest is adopted", "true", { leftovers: "adopt" }],
    ["the command is stopped", "echo up; sleep 60", {}],
  ] as const) {
    test(`a shared daemon is released when ${when}`, function* ({ shell, folder: cwd, context }) {
      need(context, "setsid")
      const named = "until [[ $(ps -o args= -p $(<pid)) == gpg-agent* ]]; do sleep .01; done"
      const job = yield* shell.start(`${detached("exec -a gpg-agent sleep 60")}; ${named}; ${rest}`, {
        cwd,
        ...options,
      })
      yield* job.waitFor({ text: "up" })
      yield* endAtLast(pidIn(cwd))
      const { leftovers } = yield* job.stop()
      expect([leftovers, alive(pidIn(cwd))]).toEqual([
        [{ pid: pidIn(cwd), command: "gpg-agent 60", action: "release" }],
        true,
      ])
    })
  }

  test("a program with such a name is stopped if it was asked for", function* ({ shell, folder: cwd }) {
    symlinkSync("/bin/sleep", join(cwd, "gpg-agent"))
    for (const script of ["exec ./gpg-agent 60", "./gpg-agent 60; true", "(./gpg-agent 60 &); sleep 60"]) {
      const job = yield* shell.start(script, {
        cwd,
        stderr: script.startsWith("(") ? "separate" : "ignore",
        stdout: "ignore",
      })
      const isUp = Effect.map(job.processes, (all) => all.find(({ command }) => command === "./gpg-agent 60"))
      const { pid } = yield* until(isUp)
      expect([(yield* job.stop()).leftovers, alive(pid)]).toEqual([[], false])
    }
  })
})
