// The order and the signal of a stop, and what a job uses, on real processes.
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect } from "@effect/vitest"
import { Duration, Effect } from "effect"
import { alive, need } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

const node = (code) => [process.execPath, "-e", `${code}; setTimeout(() => {}, 60e3)`]
/** A stop that needs none of its grace is over long before this. One that waited for most of it would fail the test. */
const grace = "1 hour"

const stopWhenUp = Effect.fnUntraced(function* (shell, command, options = {}, stop = {}) {
  const job = yield* shell.start(command, { grace, ...options })
  yield* job.waitFor({ text: "up" })
  return yield* job.stop(stop)
})

const flushing = node(`
  const helper = child_process.spawn("cat", { stdio: ["pipe", "inherit", "inherit"] })
  helper.on("exit", (code, signal) => process.exit(console.log(signal ?? "whole")))
  process.once("SIGTERM", () => setTimeout(() => helper.stdin.on("error", () => {}).end("flushed\\n"), 50))
  helper.stdin.write("up\\n")`)

describe.runIf(process.platform === "linux")("on Linux", () =>
  onEachEngine((test, engine) => {
    test("a handler finishes with its helper alive, unless all are signalled together", function* ({ shell }) {
      expect((yield* stopWhenUp(shell, flushing)).stdout).toBe("up\nflushed\nwhole\n")
      expect((yield* stopWhenUp(shell, flushing, { stopOrder: "together" })).stdout).toBe("up\nSIGTERM\n")
      expect((yield* stopWhenUp(shell, flushing, { stopOrder: "together" }, { stopOrder: "leader" })).stdout).toContain(
        "whole",
      )
    })

    test("a shell that passes the signal on is the only one to send it", function* ({ shell }) {
      const server = node(`let count = 0
        process.on("SIGTERM", () => count++ || setTimeout(() => process.exit(console.log(count)), 100)); console.log("up")`)
      for (const sh of ["bash", "sh"]) {
        const script = [sh, "-c", `trap 'sleep .05; kill $!; wait' TERM; "$@" & wait`, sh, ...server]
        for (const stdin of ["", undefined])
          expect((yield* stopWhenUp(shell, script, { stdin })).stdout).toBe("up\n1\n")
      }
    })

    test("under timeout, which would pass it on twice, the command gets it from us", function* ({ shell, context }) {
      for (const program of ["timeout", "python3"]) need(context, program)
      const code = `import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [15]); print("up", flush=True)
print("timeout" if signal.sigwaitinfo([15]).si_pid == os.getppid() else "us", signal.sigtimedwait([15], .1))`
      const command = ["timeout", "60", "python3", "-c", code]
      for (const wrapped of [command, ["sh", "-c", '"$@"; exit', "sh", ...command]])
        expect(yield* stopWhenUp(shell, wrapped)).toMatchObject({ status: "stopped", stdout: "up\nus None\n" })
    })

    test("a parent that would not pass it on delays nobody", function* ({ shell }) {
      const child = `${process.execPath} -e 'console.log("up"); setTimeout(() => {}, 60e3)'`
      for (const script of [
        `trap '' TERM; ${child}`,
        `trap 'echo trapped' TERM; ${child}`,
        `trap : TERM; sleep 60 & x=$(${child} >&2)`,
      ]) {
        for (const stdin of ["", undefined]) {
          expect(yield* stopWhenUp(shell, `${script}; exit 9`, { stdin })).toMatchObject({
            status: "stopped",
            raw: { exitCode: 9 },
          })
        }
      }
    })

    test("children get it when their parent has gone, and its cleanup is left alone", function* ({ shell }) {
      const child = `(trap 'echo child; exit' TERM; echo up; sleep 60 & wait) &`
      const script = `trap 'sleep .1 && echo parent; exit' TERM; ${child} wait`
      expect((yield* stopWhenUp(shell, script)).stdout).toBe("up\nparent\nchild\n")
    })

    test("an orphaned shell that has woken during the stop gets it no later than its command", function* ({ shell }) {
      const child = `(trap : USR1; trap 'echo child; exit' TERM; sh -c 'echo up; exec sleep 60'; echo went on) &`
      expect((yield* stopWhenUp(shell, `trap 'kill -USR1 $!; exit' TERM; ${child} wait`)).stdout).toBe("up\nchild\n")
    })

    test("SIGKILL is warned of unless the grace was zero, even if it was over before the first signal", function* ({
      shell,
      logged,
    }) {
      const deaf = "trap '' TERM; echo up; exec sleep 60"
      yield* stopWhenUp(shell, deaf, { grace: 0 })
      expect(logged).toEqual([])
      yield* stopWhenUp(shell, deaf, { grace: Duration.micros(1n) })
      expect(logged).toEqual([expect.stringMatching(/^Warn: .*SIGKILL/)])
    })

    test("a handler that waits for its child gets the last fifth of the grace", function* ({ shell }) {
      const script = `trap 'wait; exit 7' TERM; (echo up; exec sleep 60) & wait`
      expect((yield* stopWhenUp(shell, script, { grace: "2 seconds" })).raw).toEqual({ exitCode: 7 })
    })

    test(
      "the stop signal is the layer's, the command's or the stop's own, and leftovers get it too",
      function* ({ shell, folder }) {
        const signalOf = (...options) =>
          Effect.map(stopWhenUp(shell, "echo up; exec sleep 60", ...options), ({ raw }) => raw.signal)
        const own = { stopSignal: "SIGUSR1" }
        expect(yield* Effect.all([signalOf(), signalOf(own), signalOf(own, { stopSignal: "SIGINT" })])).toEqual([
          "SIGHUP",
          "SIGUSR1",
          "SIGINT",
        ])
        // The child says that it is up only after its exec. Before that, the trap that it inherits would swallow the signal.
        const leaving = "mkfifo up; (trap 'echo hup; exit' HUP; sh -c 'echo >up; exec sleep 60' & wait) & read <up"
        expect((yield* shell.run(leaving, { cwd: folder, linger: 0, grace })).stdout).toBe("hup\n")
        expect((yield* Effect.flip(shell.run("true", { stopSignal: "TERM" }))).field).toBe("stopSignal")
      },
      { stopSignal: "SIGHUP" },
    )

    for (const [name, ...flags] of [
      ["bash", "--norc"],
      ["zsh", "-d"],
    ]) {
      test(`an interactive ${name} is hung up on, after its server has finished`, function* ({
        shell,
        folder,
        context,
      }) {
        need(context, name)
        const history = join(folder, "history")
        writeFileSync(join(folder, ".zshrc"), `HISTFILE=${history}; HISTSIZE=9; SAVEHIST=9`)
        writeFileSync(
          join(folder, "server.cjs"),
          `process.once("SIGTERM", () => setTimeout(() => process.exit(console.log("finished")), 100))
          console.log("serving"); setTimeout(() => {}, 60e3)`,
        )
        for (const [typed, shown] of [
          ["echo $((6 * 7))", "42"],
          [`${process.execPath} server.cjs`, "serving"],
        ]) {
          const env = { HOME: folder, ZDOTDIR: folder, HISTFILE: history }
          const job = yield* shell.start([name, ...flags, "-i"], { pty: true, cwd: folder, env, grace })
          yield* Effect.andThen(job.write(`${typed}\r`), job.waitFor({ text: shown }))
          const { status, text } = yield* job.stop()
          expect([status, text.includes("finished"), readFileSync(history, "utf8").includes(typed)]).toEqual([
            "stopped",
            shown === "serving",
            true,
          ])
        }
      })
    }

    test("a shell that lets a hang-up pass gets another", function* ({ shell, folder }) {
      const job = yield* shell.start(["bash", "--norc", "-i"], { pty: true, env: { HOME: folder }, grace })
      yield* job.write(
        "trap 'echo missed $((6 * 7)); trap - HUP' HUP; echo $((3 * 3))9; for i in {1..1200}; do read -t .05; done\r",
      )
      yield* job.waitFor({ text: "99" })
      const { raw, text } = yield* job.stop({ grace: "20 seconds" })
      expect([raw.signal, text.includes("missed 42")]).toEqual(["SIGHUP", true])
    })

    test("usage covers orphans, in the result and while the job runs", function* ({ shell }) {
      const hog = `const kept = Buffer.alloc(100e6, 1); while (process.cpuUsage().user < 300e3);
        setTimeout(() => console.log("up", kept.length), 1100); setTimeout(() => {}, 60e3)`
      const job = yield* shell.start([
        "bash",
        "-c",
        `(setsid "$@" &); exec sleep 60`,
        "bash",
        process.execPath,
        "-e",
        hog,
      ])
      yield* job.waitFor({ text: "up" })
      const [now, processes] = yield* Effect.all([job.usage, job.processes])
      const orphan = processes.find(({ pid }) => pid !== job.pid)
      const { usage } = yield* job.stop()
      for (const { cpu, memory } of [now, orphan, { cpu: usage.cpu, memory: usage.peakMemory }]) {
        expect([Duration.toMillis(cpu) >= 280, memory > 100e6, memory < 300e6]).toEqual([true, true, true])
      }
      expect([processes.length, yield* job.processes, yield* job.usage]).toEqual([2, [], { ...usage, memory: 0 }])
      if (engine === "supervisor") expect((yield* shell.run(["true"])).usage.peakMemory).toBeGreaterThan(0)
    })

    test("maxMemory ends a hog that has left its parent, and spares a job below it", function* ({ shell }) {
      const hog = node("console.log(process.pid + ''); globalThis.kept = Buffer.alloc(300e6, 1)")
      const modest = yield* shell.start(["sleep", "60"], { maxMemory: 200e6 })
      const result = yield* shell.run(["bash", "-c", `(setsid "$@" &); sleep 60`, "bash", ...hog], { maxMemory: 200e6 })
      expect(result).toMatchObject({
        status: "stopped",
        stopReason: "limit",
        diagnostics: expect.arrayContaining([expect.stringContaining("maxMemory")]),
      })
      expect([alive(Number(result.stdout)), (yield* modest.info).status]).toEqual([false, "running"])
    })

    test("a job over maxMemory keeps its grace only while it does not grow", function* ({ shell }) {
      const growing = node(`
        process.on("SIGTERM", () => {})
        const kept = []
        setInterval(() => kept.push(Buffer.alloc(4e6, 1)) > 100 && process.exit(console.log("full")), 40)`)
      const steady = node(`
        process.on("SIGTERM", () => setTimeout(() => process.exit(console.log("saved")), 300))
        globalThis.kept = []
        const fill = setInterval(() => kept.push(Buffer.alloc(1e6, 1)) > 150 && clearInterval(fill), 30)
        process.on("SIGTERM", () => clearInterval(fill))`)
      const options = { maxMemory: 120e6, grace }
      expect(yield* shell.run(growing, options)).toMatchObject({
        stopReason: "limit",
        raw: { signal: "SIGKILL" },
        stdout: "",
      })
      expect(yield* shell.run(steady, options)).toMatchObject({ stopReason: "limit", stdout: "saved\n" })
    })

    test("the kernel would pick a job before its host, and a job can be another user's", function* ({ shell }) {
      const own = Number(readFileSync("/proc/self/oom_score_adj", "utf8"))
      expect(Number(yield* shell.string("read; cat /proc/$$/oom_score_adj", { stdin: "\n" }))).toBeGreaterThan(
        Math.min(own, 999),
      )
      const asOther = shell.string("id -u; id -G", { uid: 54321, gid: 54321, cwd: "/" })
      if (process.getuid() === 0) expect(yield* asOther).toBe("54321\n54321")
      else expect((yield* Effect.flip(asOther)).reason).toBe("BadUser")
    })
  }),
)
